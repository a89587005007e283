import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { useCluster } from '../support/cluster.ts';
import { createProject } from '../support/project.ts';
import { createFolder } from '../support/repository.ts';
import type { Request } from './fixtures/vault-module.ts';

const cluster = useCluster({ controllers: false });
const program = fileURLToPath(new URL('./fixtures/vault-module.ts', import.meta.url));

function vaultProject() {
  const project = createProject(cluster);
  const scratch = createFolder({ log: '' });
  const apply = (faults: Partial<Request> = {}, ...allow: string[]) => {
    const request = JSON.stringify({ namespace: project.name, log: `${scratch.path}/log`, ...faults });
    const env = { KUBECONFIG: cluster.kubeconfig, XDG_CACHE_HOME: scratch.path, NO_COLOR: '1' };
    return execa(process.execPath, ['--import', 'tsx', program, project.folder.path, request, ...allow], {
      env,
      reject: false,
      all: true,
    });
  };
  const password = async () => atob((await project.get('Secret', 'vault')).data.password);
  const mode = async () => (await project.get('ConfigMap', 'mode')).data.mode;
  return { apply, password, mode, ran: () => scratch.read('log').trim().split('\n') };
}

describe.concurrent('a module', () => {
  test('generates a secret, writes one object twice, and runs a once-only step once', async () => {
    const { apply, password, mode, ran } = vaultProject();
    const failed = await apply({ failIn: 'migrate' });
    expect(failed.exitCode).toBe(1);
    expect(failed.stdout).toContain('password: (known after apply)');
    expect(failed.stdout).toMatch(/- +mode: both\n +\+ +mode: new/);
    expect(await mode()).toBe('both');

    const finished = await apply();
    const again = await apply();
    expect([finished.exitCode, await mode()]).toEqual([0, 'new']);
    expect(again.stdout).toContain('no changes');
    expect(ran()).toEqual(['generate', 'migrate', 'announce']);
    expect(await password()).toMatch(/^[0-9a-f]{32}$/);
    expect(`${failed.all}${finished.all}${again.all}`).not.toContain(await password());
  });

  test('is killed after its once-only step, and the next run does only the rest', async () => {
    const { apply, password, mode, ran } = vaultProject();
    expect((await apply({ dieIn: 'announce' })).signal).toBe('SIGKILL');
    const generated = await password();
    expect((await apply()).exitCode).toBe(0);
    expect([await password(), await mode()]).toEqual([generated, 'new']);
    expect(ran()).toEqual(['generate', 'migrate', 'announce', 'announce']);
  });

  test('is killed in its once-only step, which is then held for a person', async () => {
    const { apply, mode, ran } = vaultProject();
    expect((await apply({ dieIn: 'migrate' })).signal).toBe('SIGKILL');
    expect(await apply()).toMatchObject({ exitCode: 3, stdout: expect.stringContaining('held by unknown-outcome') });
    expect([ran(), await mode()]).toEqual([['generate', 'migrate'], 'both']);
    expect((await apply({}, 'Vault/main/migrate')).exitCode).toBe(0);
    expect(await mode()).toBe('new');
  });
});
