apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: webhook-on-webhooks
spec:
  effect: deny
  when: >-
    step.module == 'webhooks' && step.target.kind.endsWith('WebhookConfiguration') && step.after != null &&
    step.after.webhooks.exists(webhook, has(webhook.rules) && webhook.rules.exists(rule,
    rule.apiGroups.exists(group, group.lowerAscii() == 'admissionregistration.k8s.io') &&
    rule.resources.exists(name, name.startsWith('*') || name.lowerAscii().contains('webhookconfiguration'))))
  message: >-
    A webhook may not intercept webhook configurations. Name the other resources of that group one by one.
