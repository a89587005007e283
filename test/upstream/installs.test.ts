import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { useCluster } from '../support/cluster.ts';
import { installation } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';

const data = process.env.TRIMTAB_UPSTREAM_DATA;
if (!data) throw new Error('Set TRIMTAB_UPSTREAM_DATA to the folder with the upstream data.');

describe.each([
  ['microservices-demo', 35],
  ['ingress-nginx', 19],
  ['kube-prometheus', 131],
])('%s', (name, objects) => {
  const cluster = useCluster();

  test('applies to an empty cluster, and the next plan is empty', async () => {
    const { path } = createFolder({ 'installation.yaml': installation(name) });
    cpSync(join(data, 'manifests', name), join(path, 'manifests'), { recursive: true });
    // kube-prometheus registers an API that only a real pod could serve.
    const flags = name === 'kube-prometheus' ? ['--no-wait'] : [];
    expect(await trimtab(['validate', path])).toMatchObject({ exitCode: 0 });
    expect(await trimtab(['apply', path, '--yes', ...flags], { cluster })).toMatchObject({ exitCode: 0 });
    for (const more of [[], ['--exhaustive']]) {
      const { stdout } = await trimtab(['plan', path, '--format', 'json', ...more], { cluster });
      expect(JSON.parse(stdout)).toMatchObject({ steps: [], problems: [], unchanged: objects });
    }
  });
});
