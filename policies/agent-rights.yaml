apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: agent-rights
spec:
  effect: deny
  when: >-
    'agent-rights' in step.risks
  message: The agent does not change its own rights. Grant them with "trimtab install" or kubectl.
