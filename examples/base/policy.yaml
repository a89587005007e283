# yaml-language-server: $schema=../../schemas/policy.json
apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: no-latest-tag
spec:
  effect: deny
  when: >-
    step.target.kind == 'Deployment' && step.after != null &&
    step.after.spec.template.spec.containers.exists(c, c.?image.orValue('').endsWith(':latest'))
  message: Pin the image.
