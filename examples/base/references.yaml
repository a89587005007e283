# Tells Kustomize where declarations name other objects, so that "namespace" and "namePrefix" in an
# overlay change those fields too. A name is followed only within one namespace, so set "namespace".
namespace:
  - {group: trimtab.dev, kind: HelmChart, path: spec/namespace}
  - {group: trimtab.dev, kind: Webhook, path: spec/service/namespace}
  - {group: trimtab.dev, kind: Webhook, path: spec/certificate/namespace}
  - {group: trimtab.dev, kind: DoguSet, path: spec/namespace}
nameReference:
  - kind: Secret
    version: v1
    fieldSpecs:
      - {group: trimtab.dev, kind: Installation, path: spec/notifications/secretRef/name}
      - {group: trimtab.dev, kind: Installation, path: spec/review/secretRef/name}
      - {group: trimtab.dev, kind: HelmChart, path: spec/secretRef/name}
      - {group: trimtab.dev, kind: HelmChart, path: spec/valuesFrom/secretRef/name}
      - {group: trimtab.dev, kind: Webhook, path: spec/certificate/name}
      - {group: trimtab.dev, kind: Scanners, path: spec/pullSecrets}
      - {group: trimtab.dev, kind: Scanners, path: spec/trivy/server/secretRef/name}
      - {group: trimtab.dev, kind: Scanners, path: spec/trivy/caBundle/secretRef/name}
      - {group: trimtab.dev, kind: Scanners, path: spec/broadcast/secretRef/name}
      - {group: trimtab.dev, kind: DoguSet, path: spec/registry/secretRef/name}
      - {group: trimtab.dev, kind: DoguSet, path: spec/imagePullSecret}
      - {group: trimtab.dev, kind: App, path: spec/substituteFrom/secretRef/name}
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {group: trimtab.dev, kind: HelmChart, path: spec/valuesFrom/configMapRef/name}
      - {group: trimtab.dev, kind: Scanners, path: spec/trivy/caBundle/configMapRef/name}
      - {group: trimtab.dev, kind: App, path: spec/substituteFrom/configMapRef/name}
  - kind: HelmChart
    group: trimtab.dev
    fieldSpecs:
      - {group: trimtab.dev, kind: HelmChart, path: spec/dependsOn}
  - kind: Service
    version: v1
    fieldSpecs:
      - {group: trimtab.dev, kind: Webhook, path: spec/service/name}
  - kind: Certificate
    group: cert-manager.io
    fieldSpecs:
      - {group: trimtab.dev, kind: Webhook, path: spec/certificate/name}
  - kind: PersistentVolumeClaim
    version: v1
    fieldSpecs:
      - {group: trimtab.dev, kind: Scanners, path: spec/trivy/database/claim}
