apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: webhook-beyond-scope
spec:
  effect: deny
  when: >-
    'intercepts-cluster-scoped' in step.risks
  message: >-
    Only in AllNamespaces may a webhook intercept cluster-scoped objects. Remove those resources, or set
    the rule's scope to Namespaced.
