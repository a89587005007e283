# yaml-language-server: $schema=../../schemas/defaults.json
# The agent answers this webhook itself.
apiVersion: trimtab.dev/v1
kind: Defaults
metadata:
  name: deployments
spec:
  kinds: [{apiVersion: apps/v1, kind: Deployment}]
  defaults:
    spec: {minReadySeconds: 1}
