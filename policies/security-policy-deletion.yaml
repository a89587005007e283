apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: security-policy-deletion
spec:
  effect: hold
  when: >-
    'security-policy-deletion' in step.risks
  message: 'This deletes a Cloud Armor policy. To leave it in place, first apply "onRemoval: keep".'
