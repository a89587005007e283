# yaml-language-server: $schema=../../schemas/scanners.json
apiVersion: trimtab.dev/v1
kind: Scanners
metadata:
  name: default
spec:
  enabled: [vulnerability]
