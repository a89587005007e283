import { deployment, manifest, namespace, service } from '../test/support/manifests.ts';
import type { Contents } from '../test/support/repository.ts';

const selector = { matchLabels: { app: 'web' } };

/** One team's base and its overlay: 12 objects, three of them custom resources, and the Secret of `sealedFile`. */
export function teamFiles(team: string, image: string, sealedFile?: string): Contents {
  const base = {
    'deployment.yaml': deployment('web', {
      pod: { serviceAccountName: 'web' },
      container: {
        image: 'app',
        ports: [{ name: 'http', containerPort: 8080 }],
        envFrom: [{ configMapRef: { name: 'settings' } }, ...(sealedFile ? [{ secretRef: { name: 'login' } }] : [])],
        readinessProbe: { httpGet: { path: '/ready', port: 'http' } },
      },
    }),
    'access.yaml': [
      manifest('v1', 'ServiceAccount', 'web'),
      manifest('rbac.authorization.k8s.io/v1', 'RoleBinding', 'developers', {
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'view' },
        subjects: [{ apiGroup: 'rbac.authorization.k8s.io', kind: 'Group', name: team }],
      }),
    ],
    'network.yaml': networkOf(team),
    'budget.yaml': manifest('policy/v1', 'PodDisruptionBudget', 'web', { spec: { selector, maxUnavailable: 1 } }),
    'monitoring.yaml': monitoringOf(team),
  };
  const resources = { requests: { cpu: '100m', memory: '64Mi' }, limits: { memory: '128Mi' } };
  return {
    ...Object.fromEntries(Object.entries(base).map(([file, content]) => [`base/${file}`, content])),
    'base/kustomization.yaml': {
      resources: Object.keys(base),
      configMapGenerator: [{ name: 'settings', literals: ['LOG_LEVEL=debug', `TEAM=${team}`] }],
    },
    'prod/namespace.yaml': namespace(team),
    'prod/resources.yaml': manifest('apps/v1', 'Deployment', 'web', {
      spec: { template: { spec: { containers: [{ name: 'app', resources }] } } },
    }),
    'prod/kustomization.yaml': {
      namespace: team,
      resources: ['../base', 'namespace.yaml', ...(sealedFile ? [sealedFile] : [])],
      labels: [{ pairs: { team } }],
      images: [{ name: 'app', newName: image, newTag: '1.0' }],
      patches: [{ path: 'resources.yaml' }],
      configMapGenerator: [{ name: 'settings', behavior: 'merge', literals: ['LOG_LEVEL=info'] }],
    },
  };
}

function networkOf(team: string): object[] {
  const backend = { service: { name: 'web', port: { number: 80 } } };
  return [
    service('web', { ports: [{ name: 'http', port: 80, targetPort: 'http' }] }),
    manifest('networking.k8s.io/v1', 'Ingress', 'web', {
      spec: {
        rules: [{ host: `${team}.example.test`, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }],
      },
    }),
    manifest('networking.k8s.io/v1', 'NetworkPolicy', 'web', {
      spec: { podSelector: selector, ingress: [{ ports: [{ port: 8080 }] }] },
    }),
  ];
}

function monitoringOf(team: string): object[] {
  const query = `sum(rate(errors_total{team="${team}"}[5m]))`;
  return [
    manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'web', {
      spec: { selector, endpoints: [{ port: 'http', interval: '30s' }] },
    }),
    manifest('monitoring.coreos.com/v1', 'PrometheusRule', 'web', {
      spec: { groups: [{ name: 'web', rules: [{ alert: 'Errors', expr: `${query} > 1`, for: '10m' }] }] },
    }),
    manifest('argoproj.io/v1alpha1', 'AnalysisTemplate', 'errors', {
      spec: {
        metrics: [{ name: 'errors', successCondition: 'result[0] < 1', provider: { prometheus: { query } } }],
      },
    }),
  ];
}
