apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: mass-detach
spec:
  effect: hold
  when: >-
    'mass-detach' in step.risks
  message: Many nodes lose their Cloud Armor policy at once. Check the selector and the nodes' labels.
