apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: competing-reconciler
spec:
  effect: hold
  when: >-
    'competing-reconciler' in step.risks
  message: Another tool still reconciles this object.
