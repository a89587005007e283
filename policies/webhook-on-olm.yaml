apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: webhook-on-olm
spec:
  effect: deny
  when: >-
    'intercepts-olm' in step.risks
  message: >-
    A webhook may not intercept operators.coreos.com, or OLM could not repair the cluster's operators.
