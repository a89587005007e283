// Flux's own example repositories. Each remote address is turned to loopback, and nothing else in them is changed.
import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { create } from 'tar';
import { globSync } from 'tinyglobby';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { serve } from '../charts/servers.ts';
import { chartYaml } from '../charts/shop.ts';
import { byIdentity, documentsIn, fluxBuild } from '../interpret/fixtures.ts';
import { selfSignedPem } from '../support/certificate.ts';
import { useCluster } from '../support/cluster.ts';
import { serveGit } from '../support/git-server.ts';
import { annotated, configMap, deployment } from '../support/manifests.ts';
import { openDefinition } from '../support/operators.ts';
import { type Contents, createFolder, createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';

const data = process.env.TRIMTAB_UPSTREAM_DATA;
if (!data) throw new Error('Set TRIMTAB_UPSTREAM_DATA.');
const cluster = useCluster();

async function archiveOf(files: Contents): Promise<Buffer> {
  return create({ gzip: true, cwd: createFolder(files).path }, Object.keys(files)).concat();
}

async function standIns() {
  const pem = await selfSignedPem('sources');
  const server = await serve({ tls: { key: pem, cert: pem } });
  const publish = (repository: string, tag: string, archive: Buffer, mediaType: string) => {
    const digestOf = (bytes: Buffer | string) => `sha256:${hash('sha256', bytes)}`;
    const manifest = JSON.stringify({
      schemaVersion: 2,
      layers: [{ mediaType, digest: digestOf(archive), size: archive.length }],
    });
    Object.assign(server.routes, {
      [`/v2/${repository}/tags/list`]: JSON.stringify({ tags: [tag] }),
      [`/v2/${repository}/manifests/${tag}`]: manifest,
      [`/v2/${repository}/manifests/${digestOf(manifest)}`]: manifest,
      [`/v2/${repository}/blobs/${digestOf(archive)}`]: archive,
    });
  };
  const ca = createFolder({ 'ca.pem': pem.slice(pem.indexOf('-----BEGIN CERTIFICATE')) });
  return { ...server, publish, env: { SSL_CERT_FILE: `${ca.path}/ca.pem` } };
}

/** `addresses` must turn the `url` of every source. */
async function adopt(name: string, folder: string, addresses: Record<string, string>, env: Record<string, string>) {
  const cwd = join(data as string, 'estates', name);
  const turned = (text: string) =>
    Object.entries(addresses).reduce((all, [from, to]) => all.replaceAll(`url: ${from}`, `url: ${to}`), text);
  const files = Object.fromEntries(
    globSync('**', { cwd, dot: true }).map((file) => [file, turned(readFileSync(join(cwd, file), 'utf8'))]),
  );
  expect(Object.values(files).flatMap((text) => text.match(/^ {2}url: (?!\w+:\/\/127\.0\.0\.1).*/gm) ?? [])).toEqual(
    [],
  );
  const repository = createRepository(files);
  const options = { cluster, env, cwd: repository.path, cache: createFolder().path };
  const run = async (...args: string[]) => {
    const { exitCode, stdout, stderr } = await trimtab(args, options);
    expect(exitCode, stdout + stderr).toBe(0);
    return stdout;
  };
  expect(await run('init', folder)).toBe(`${folder}/trimtab.json\n`);
  await run('validate');
  return {
    run,
    async expectConverged() {
      // Nothing here acts on the custom resources, so only what an App depends on is waited for.
      await run('apply', folder, '--yes', '--new', '--no-wait');
      expect(JSON.parse(await run('plan', folder, '--format=json'))).toMatchObject({
        steps: [],
        problems: [],
      });
    },
    /** For the Kustomizations in a file, given the folder that each one's path starts at. */
    async expectAsFlux(file: string, root: string) {
      const rendered = byIdentity(documentsIn(await run('render', folder)));
      const built = await Promise.all(
        documentsIn(repository.read(file)).map((unit) => fluxBuild(unit, join(repository.path, root, unit.spec.path))),
      );
      const ordinary = built.flat().filter(({ apiVersion }) => !apiVersion.includes('fluxcd.io'));
      expect(ordinary.length).toBeGreaterThan(0);
      for (const object of ordinary) expect(rendered[Object.keys(byIdentity([object]))[0]!]).toEqual(object);
    },
  };
}

test('flux2-kustomize-helm-example applies and converges', async () => {
  const { publish, routes, host, url, env } = await standIns();
  const mediaType = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip';
  const withKinds = (name: string, version: string, definitions: object[]) =>
    archiveOf({
      'c/Chart.yaml': chartYaml(name, version),
      'c/crds/all.yaml': definitions,
      'c/templates/a.yaml': deployment(name),
    });
  const gateway = (kind: string, scope: string, plural?: string) =>
    annotated(openDefinition('gateway.networking.k8s.io', kind, scope, plural), {
      'api-approved.kubernetes.io': 'unapproved',
    });
  const kinds = [
    gateway('GatewayClass', 'Cluster', 'gatewayclasses'),
    gateway('Gateway', 'Namespaced'),
    gateway('HTTPRoute', 'Namespaced'),
  ];
  publish('envoyproxy/gateway-helm', '1.8.0', await withKinds('gateway-helm', '1.8.0', kinds), mediaType);
  // The real chart's webhook would need its pod to run.
  publish(
    'jetstack/charts/cert-manager',
    'v1.19.0',
    await withKinds('cert-manager', 'v1.19.0', [openDefinition('cert-manager.io', 'ClusterIssuer', 'Cluster')]),
    mediaType,
  );
  routes['/podinfo/index.yaml'] = stringify({
    apiVersion: 'v1',
    entries: { podinfo: [{ version: '6.0.0', urls: ['podinfo.tgz'] }] },
  });
  routes['/podinfo/podinfo.tgz'] = readFileSync(join(data as string, 'charts/podinfo.tgz'));

  const addresses = {
    'oci://docker.io': `oci://${host}`,
    'oci://quay.io': `oci://${host}`,
    'https://stefanprodan.github.io': url,
  };
  const estate = await adopt('flux2-kustomize-helm-example', 'clusters/production', addresses, env);
  await estate.expectConverged();
  await estate.expectAsFlux('clusters/production/infrastructure.yaml', 'infrastructure');
  await estate.expectAsFlux('clusters/production/apps.yaml', 'apps');
  expect(
    await cluster.kubectl('-n', 'podinfo', 'get', 'httproute', 'podinfo', '-o', 'jsonpath={.spec.hostnames}'),
  ).toBe('["podinfo.production"]');
});

test('flux2-multi-tenancy applies and converges', async () => {
  const { publish, host, env } = await standIns();
  const kyverno = await archiveOf({
    'all.yaml': openDefinition('kyverno.io', 'ClusterPolicy', 'Cluster', 'clusterpolicies'),
  });
  publish('kyverno/manifests/kyverno', 'v1.14.4', kyverno, 'application/vnd.cncf.flux.content.v1.tar+gzip');
  const team = createRepository({ 'staging/a.yaml': configMap('team', {}, { metadata: { namespace: 'apps' } }) });
  team.git('branch', 'dev-team');
  const git = await serveGit(team.path);
  onTestFinished(git.close);

  const addresses = { 'oci://ghcr.io': `oci://${host}`, 'https://github.com/fluxcd/flux2-multi-tenancy': git.url };
  const estate = await adopt('flux2-multi-tenancy', 'clusters/staging', addresses, env);
  await estate.expectConverged();
  await estate.expectAsFlux('clusters/staging/infrastructure.yaml', '.');
  await estate.expectAsFlux('clusters/staging/tenants.yaml', '.');
  expect(await cluster.kubectl('-n', 'apps', 'get', 'configmap', 'team', '-o', 'name')).toContain('configmap/team');
});
