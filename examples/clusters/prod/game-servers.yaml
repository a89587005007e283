# yaml-language-server: $schema=../../../schemas/node-policy.json
apiVersion: trimtab.dev/v1
kind: NodePolicy
metadata:
  name: game-servers
spec:
  nodeSelector:
    matchLabels: {pool: game}
  securityPolicy: https://www.googleapis.com/compute/v1/projects/acme/regions/europe-west1/securityPolicies/edge
