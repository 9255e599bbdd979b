# 30 tries in 10 seconds, and then the gun is overheated for 20.
rules:
  - name: lottery-by-session
    match: {regex: '^/lottery\.'}
    key: cookie.sid # without the cookie, the address takes its place
    limit: 30/10s
    lockout: 20s
    on_store_error: allow

  # A bot can make up a new session for each try, so prizes are limited by address too.
  - name: prize-by-address
    match: {regex: '^/(lottery\.claim|prizes/\d+)$'}
    key: ip
    limit: 30/10s
    lockout: 20s
    on_store_error: allow
