# yaml-language-server: $schema=../../../schemas/installation.json
apiVersion: trimtab.dev/v1
kind: Installation
metadata:
  name: prod
spec:
  mode: SingleNamespace
  targetNamespaces: [shop]
  sync: {interval: 1m}
