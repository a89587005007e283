apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: gateways}
spec:
  kinds: [{apiVersion: gateway.networking.k8s.io/*, kind: Gateway}]
  retrying: >-
    object.status.conditions.exists(c, c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False' && c.reason != 'Pending') ||
    object.status.listeners.exists(l, l.conditions.exists(c,
      c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False' && c.reason != 'Pending' ||
      c.type == 'Conflicted' && c.status == 'True'))
  progressing: "!('Programmed' in conditions || 'Ready' in conditions)"
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: gateway-routes}
spec:
  kinds:
    - {apiVersion: gateway.networking.k8s.io/*, kind: HTTPRoute}
    - {apiVersion: gateway.networking.k8s.io/*, kind: GRPCRoute}
    - {apiVersion: gateway.networking.k8s.io/*, kind: TLSRoute}
    - {apiVersion: gateway.networking.k8s.io/*, kind: TCPRoute}
    - {apiVersion: gateway.networking.k8s.io/*, kind: UDPRoute}
  # Controllers leave behind the entries of parents that a route no longer names, so only this generation's count.
  retrying: >-
    object.status.parents.exists(p, p.conditions.exists(c,
      (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.?generation.orValue(0)) &&
      (c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False' && c.reason != 'Pending' ||
        c.type == 'PartiallyInvalid' && c.status == 'True')))
  progressing: >-
    object.status.parents.exists(p, p.conditions.exists(c,
      (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.?generation.orValue(0)) &&
      c.type in ['Accepted', 'Programmed'] && c.status != 'True'))
  healthy: >-
    object.status.parents.exists(p, p.conditions.exists(c,
      (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.?generation.orValue(0)) &&
      c.type == 'Accepted' && c.status == 'True'))
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: gateway-policies}
spec:
  kinds: [{apiVersion: gateway.networking.k8s.io/*, kind: BackendTLSPolicy}]
  retrying: object.status.ancestors.exists(a, a.conditions.exists(c, c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False'))
  progressing: object.status.ancestors.exists(a, !a.conditions.exists(c, c.type == 'Accepted'))
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: gloo}
spec:
  kinds:
    - {apiVersion: gateway.solo.io/*, kind: '*'}
    - {apiVersion: gloo.solo.io/*, kind: '*'}
  # The state is a protobuf enum, written by name or by number: 0 is pending, and 1 accepted.
  retrying: >-
    !(object.status.state in [0, 1, 'Pending', 'Accepted']) ||
    object.status.statuses.exists(name, !(object.status.statuses[name].state in [0, 1, 'Pending', 'Accepted']))
  healthy: >-
    object.status.state in [1, 'Accepted'] ||
    size(object.status.statuses) > 0 && object.status.statuses.all(name, object.status.statuses[name].state in [1, 'Accepted'])
  message: object.status.reason
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: cert-manager-certificates}
spec:
  kinds: [{apiVersion: cert-manager.io/*, kind: Certificate}]
  # After a failed issuance, cert-manager waits an hour or more before it tries again. An issuer or approver words the reason.
  failed: >-
    conditions.Ready.status == 'False' && conditions.Issuing.status == 'False' && conditions.Issuing.reason != 'Issued' &&
    conditions.Issuing.?observedGeneration.orValue(1) >= object.metadata.generation
  retrying: conditions.Ready.status == 'False' && conditions.Ready.reason == 'ConfigError'
  # A renewal leaves the certificate in use valid.
  healthy: conditions.Ready.status == 'True' && conditions.Ready.?observedGeneration.orValue(object.metadata.generation) >= object.metadata.generation
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: istio}
spec:
  kinds:
    - {apiVersion: networking.istio.io/*, kind: '*'}
    - {apiVersion: security.istio.io/*, kind: '*'}
    - {apiVersion: telemetry.istio.io/*, kind: '*'}
    - {apiVersion: extensions.istio.io/*, kind: '*'}
  # Their CRDs have a status, which istiod writes only where that is switched on.
  awaitObservedGeneration: false
  retrying: object.status.validationMessages.exists(m, m.level == 'ERROR')
  healthy: true
  message: object.status.validationMessages.filter(m, m.level == 'ERROR')[0].type.name
---
apiVersion: trimtab.dev/v1
kind: Health
metadata: {name: contour}
spec:
  kinds: [{apiVersion: projectcontour.io/*, kind: HTTPProxy}]
  # A parent serves its other routes while a proxy that it includes is still to come, and that one may depend on it.
  retrying: >-
    conditions.Valid.status == 'False' &&
    !(has(conditions.Valid.errors) && conditions.Valid.errors.all(e, e.reason == 'IncludeNotFound'))
  healthy: conditions.Valid.status in ['True', 'False'] && conditions.Valid.observedGeneration >= object.metadata.generation
