import { expect, test } from 'vitest';
import { parseImage } from '../../../src/kube/image-reference.ts';
import { applyVex } from '../../../src/modules/scanners/vex/apply.ts';
import { statementsIn } from '../../../src/modules/scanners/vex/openvex.ts';

const [web, cli] = ['pkg:golang/acme.test/web@v1.0.0', 'pkg:golang/acme.test/cli@v1.0.0'];
const [net, shared] = ['pkg:golang/golang.org/x/net@v0.1.0%2Bincompatible', 'pkg:golang/stdlib@v1.22.0'];
const sbom: any = {
  metadata: {
    component: { 'bom-ref': 'image', purl: 'pkg:oci/web@sha256%3Aab?arch=amd64&repository_url=mirror.test%2Fweb' },
  },
  components: [web, cli, net, shared].map((purl) => ({ 'bom-ref': purl, purl })),
  dependencies: [
    { ref: 'image', dependsOn: [web, cli] },
    { ref: web, dependsOn: [net, shared] },
    { ref: cli, dependsOn: [shared] },
    { ref: net, dependsOn: [net] },
  ],
};
const findings: any[] = [net, shared].map((packagePURL) => ({ vulnerabilityID: 'CVE-1', packagePURL }));

const read = (statements: object[], more = {}) =>
  statementsIn(
    JSON.stringify({
      '@context': 'https://openvex.dev/ns/v0.2.0',
      timestamp: '2027-01-01T00:00:00Z',
      statements,
      ...more,
    }),
    'a.json',
  );
const says = (status: string, product: string, ...subcomponents: string[]) => ({
  vulnerability: { name: 'GHSA-1', aliases: ['cve-1'] },
  products: [{ '@id': product, subcomponents: subcomponents.map((purl) => ({ identifiers: { purl } })) }],
  status,
  justification: 'component_not_present',
});
const cleared = (product: string, ...subcomponents: string[]) => says('not_affected', product, ...subcomponents);

test.each<[string, object[], string[]]>([
  ['the image', [cleared('pkg:oci/web')], []],
  [
    'its digest, tag and platform',
    [cleared('pkg:oci/web@sha256:ab?repository_url=docker.io/acme/web&tag=1&arch=amd64')],
    [],
  ],
  ['another digest', [cleared('pkg:oci/web@sha256%3Acd')], [net, shared]],
  ['the name at a mirror', [cleared('pkg:oci/web?repository_url=mirror.test/web')], [net, shared]],
  ['a package in the image', [cleared('pkg:oci/web', 'pkg:golang/stdlib')], [net]],
  ['a package anywhere', [says('fixed', 'pkg:golang/golang.org/x/net@v0.1.0+incompatible')], [shared]],
  ['another version of it', [cleared('pkg:golang/golang.org/x/net@v0.2.0')], [net, shared]],
  ['one of two programs with the package', [cleared('pkg:golang/acme.test/web')], [shared]],
  ['both of them', [cleared(web, shared), cleared(cli, shared)], [net]],
  ['the image, and is withdrawn for a package', [cleared('pkg:oci/web'), says('affected', net)], [net]],
  [
    'a package, and is withdrawn for the image',
    [cleared(net), says('under_investigation', 'pkg:oci/web')],
    [net, shared],
  ],
  ['another vulnerability', [{ ...cleared('pkg:oci/web'), vulnerability: 'CVE-2' }], [net, shared]],
  ['it in the earlier form', [{ ...cleared(''), products: ['pkg:oci/web'], subcomponents: [net] }], [shared]],
])('a statement about %s', async (_, statements, left) => {
  const found = await applyVex(read(statements), findings, parseImage('acme/web:1@sha256:ab'), async () => sbom);
  expect(found.map(({ packagePURL }) => packagePURL)).toEqual(left);
});

test('a statement that could clear too much, or nothing, is refused', () => {
  expect(() => read([cleared('pkg:oci/web', 'openssl')])).toThrow('None of the subcomponents has a package URL');
  expect(() => read([cleared('https://acme.test/web')])).toThrow('None of the products');
  expect(() => read([says('ignored', net)])).toThrow('The status is not known');
  expect(() => read([cleared(net)], { timestamp: 'soon' })).toThrow('no valid time');
});
