apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: webhook-locks-out-backend
spec:
  effect: deny
  when: >-
    'intercepts-own-backend' in step.risks
  message: >-
    A fail-closed webhook may not intercept its own backend's pods. Leave them out with objectSelector,
    label their namespace webhooks.trimtab.dev/exclude, or set failurePolicy to Ignore.
