apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: mass-deletion
spec:
  effect: hold
  when: >-
    'mass-deletion' in step.risks
  message: This plan deletes much of what the installation manages. Check the path and the branch.
