import { stringify } from 'yaml';

export interface Shape {
  /** Four objects each. 250 apps make 1,010 objects, with their namespaces. */
  apps: number;
  /** Starts every namespace's name, so that several copies fit in one cluster. */
  prefix?: string;
  appsPerNamespace?: number;
  /** The image tag of each app. */
  tag?: (app: number) => string;
  /** The Services have no address. */
  headless?: boolean;
}

export function installationFile(name = 'bench'): string {
  return stringify({
    apiVersion: 'trimtab.dev/v1',
    kind: 'Installation',
    metadata: { name },
    spec: { mode: 'AllNamespaces' },
  });
}

/** The benchmark's manifests, by path: a file for each app and for each namespace. */
export function benchmarkFiles({
  apps,
  prefix = 'team',
  appsPerNamespace = 25,
  tag = () => '1.0.0',
  headless = false,
}: Shape): Record<string, string> {
  const files: Record<string, string> = {};
  for (let app = 0; app < apps; app++) {
    const namespace = `${prefix}-${Math.floor(app / appsPerNamespace)}`;
    files[`namespaces/${namespace}.yaml`] ??= stringify({
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: namespace },
    });
    files[`apps/app-${app}.yaml`] = appObjects(`app-${app}`, namespace, tag(app), headless)
      .map((object) => stringify(object, { aliasDuplicateObjects: false }))
      .join('---\n');
  }
  return files;
}

function appObjects(name: string, namespace: string, tag: string, headless: boolean): object[] {
  const labels = { app: name };
  const metadata = { name, namespace, labels };
  const container = {
    name: 'app',
    image: `example.test/${name}:${tag}`,
    ports: [{ name: 'http', containerPort: 8080 }],
    envFrom: [{ configMapRef: { name } }],
    resources: { requests: { cpu: '100m', memory: '64Mi' }, limits: { memory: '128Mi' } },
  };
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { LOG_LEVEL: 'info', NAME: name } },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata,
      spec: {
        ...(headless && { clusterIP: 'None' }),
        selector: labels,
        ports: [{ name: 'http', port: 80, targetPort: 'http' }],
      },
    },
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata,
      spec: {
        replicas: 0,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { serviceAccountName: name, containers: [container] } },
      },
    },
  ];
}
