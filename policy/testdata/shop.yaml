# A shop behind a load balancer. The tests show each rule at work.
trusted_proxies: 10.0.0.0/8
client_ip_header: X-Forwarded-For
ipv6_prefix: 64
allow: [192.0.2.0/24]   # the office
deny: [198.51.100.7, 192.0.2.66]
jwt: {secret_env: SHOP_JWT_SECRET, audience: shop}

identities:
  visitor: {from: cookie.visit}
  customer: {from: jwt.sub}
  mobile: {from: body.mobile, normalize: phone, region: US}
  account: {from: body.email, normalize: email}

rules:
  # Each client may fetch each page 100 times a minute.
  - name: pages
    except: {path: /healthz}
    key: [ip, path]
    limit: 100/minute
    algorithm: fixed

  # Text messages cost money, and the app's clients expect a 200 with a code.
  - name: codes
    match: &send-code {method: POST, path: /codes/send}
    key: mobile
    limit: 5/day
    algorithm: calendar
    timezone: America/New_York
    on_missing: refuse
    on_store_error: refuse
    refusal:
      status: 200
      json: {code: 4290, message: No more codes today}

  # On trial: one client asking for codes to many phones.
  - name: codes-spread
    match: *send-code
    key: ip
    distinct: mobile
    limit: 3/day
    mode: shadow

  - name: double-click
    match: {method: POST, path: "/cart/{step}"}
    key: [customer, param.step]
    limit: 1/1s

  - name: raffle
    match: {regex: '^/raffle\.'}
    key: visitor
    limit: 30/10s
    lockout: 20s

  # Only wrong passwords count.
  - name: sign-in
    match: {method: POST, path: /sign-in}
    key: [ip, account]
    limit: 5/15m
    count: {status: [401, 403]}
    lockout: [15m, 1h, 24h]

  - name: quota
    match: {path: /api/*}
    key: customer
    limit: 1000/month
    algorithm: calendar
    overrides:
      - {when: {customer: warehouse}, limit: unlimited}
      - {when: {jwt.tier: gold}, limit: 100000/month}

  # No request matches this one: the app asks for it by name.
  - name: invoices
    match: manual
    key: customer
    limit: 10/day
