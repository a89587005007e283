apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
resources:
  - installation.yaml
  - ../../base
  - game-servers.yaml
  - orders-webhook.yaml
  - dogus.yaml
replicas:
  - {name: web, count: 3}
