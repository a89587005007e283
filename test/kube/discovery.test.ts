import { expect, test } from 'vitest';
import { Discovery } from '../../src/kube/discovery.ts';

test('a server that is too old is refused with the version that is needed', async () => {
  // Kubernetes 1.25 ignores the request for aggregated discovery, and answers in the older form.
  const answers: Record<string, object> = {
    '/version': { gitVersion: 'v1.25.3' },
    '/api': { kind: 'APIVersions', versions: ['v1'] },
    '/apis': { kind: 'APIGroupList', groups: [] },
  };
  const transport: any = { json: async ({ path }: { path: string }) => answers[path] };
  await expect(Discovery.read(transport)).rejects.toMatchObject({
    message: expect.stringContaining('runs Kubernetes v1.25.3'),
    remedy: 'Use Kubernetes 1.29 or later.',
  });
});
