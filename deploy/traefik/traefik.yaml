entryPoints:
  web:
    address: ":80"

providers:
  file:
    filename: stint.yaml
