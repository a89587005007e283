apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: webhook-on-webhooks
spec:
  effect: deny
  when: >-
    'intercepts-webhooks' in step.risks
  message: >-
    A webhook may not intercept webhook configurations. Name the other resources of that group one by one.
