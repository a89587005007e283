# yaml-language-server: $schema=../../../schemas/installation.json
apiVersion: trimtab.dev/v1
kind: Installation
metadata:
  name: staging
spec:
  mode: SingleNamespace
  targetNamespaces: [shop-staging]
  sync: {interval: 1m}
