apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop-staging
namePrefix: staging-
resources:
  - installation.yaml
  - ../../base
transformers:
  # Takes the prefix off the Installation again: under another name it would be another installation.
  - |
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: keep-installation-name}
    target: {group: trimtab.dev, kind: Installation, name: staging}
    patch: '[{"op": "replace", "path": "/metadata/name", "value": "staging"}]'
