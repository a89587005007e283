export const app = (name: string, spec: object = {}) => ({
  apiVersion: 'trimtab.dev/v1',
  kind: 'App',
  metadata: { name },
  spec: { path: `apps/${name}`, ...spec },
});
