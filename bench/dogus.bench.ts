// Installing needs a real node, and so root. The dogus are small images of our own that take three seconds to start.
import { openEcosystem } from '../test/support/dogu-ecosystem.ts';
import { startDoguNode } from '../test/support/dogu-node.ts';
import { serveDescriptors } from '../test/support/dogu-registry.ts';
import { descriptor, doguImage, needs, volume } from '../test/support/dogus.ts';
import { startRegistry } from '../test/support/registry.ts';
import { startCluster } from '../test/support/start-cluster.ts';
import { timedTrimtab } from './command.ts';
import type { Report } from './run.ts';
import { median } from './timing.ts';

const version = '1.0-1';
const setOf = (names: string[]): object => Object.fromEntries(names.map((name) => [name, { version }]));

export default async function (report: Report): Promise<void> {
  await planThirty(report);
  await installSet(report);
}

/** Each has two volumes and twenty settings, as real ones do on average, and up to two dependencies. */
async function planThirty(report: Report): Promise<void> {
  const [cluster, images] = await Promise.all([startCluster(), startRegistry()]);
  const names = Array.from({ length: 30 }, (_, index) => `dogu-${index}`);
  const descriptors = names.map((name, index) => {
    const Configuration = Array.from({ length: 20 }, (_, n) => ({
      Name: `group/key-${n}`,
      Description: 'What it does. '.repeat(10),
      Optional: true,
    }));
    const Dependencies = needs(...names.slice(0, Math.min(index, 2)));
    const Volumes = [volume('data', '/data'), volume('localConfig', '/var/ces/config')];
    return descriptor(name, version, { Configuration, Dependencies, Volumes }, images.host);
  });
  const remote = await serveDescriptors(descriptors);
  try {
    for (const name of names)
      await images.push(`official/${name}:${version}`, { config: { ExposedPorts: { '8080/tcp': {} } } });
    const ces = await openEcosystem(cluster, 'ecosystem', [], { registry: { url: `${remote.url}/api` } });
    ces.declare(setOf(names));
    const measure = async (name: string): Promise<void> => {
      const plan = async (): Promise<number> => (await timedTrimtab(['plan', ces.path], { cluster })).seconds;
      // The first run fills the caches.
      await plan();
      report({ name, value: await median(5, plan), unit: 's', goal: { atMost: 1 } });
    };
    await measure('Plan the install of 30 dogus, descriptors cached');
    await timedTrimtab(['apply', ces.path, '--yes'], { cluster });
    await measure('Plan 30 installed dogus');
    report({ name: 'Registry requests in all those runs', value: remote.requests.length, unit: 'requests' });
  } finally {
    remote.stop();
    await Promise.all([cluster.stop(), images.stop()]);
  }
}

async function installSet(report: Report): Promise<void> {
  const dependencies = {
    mail: [],
    ldap: ['mail'],
    sso: ['ldap'],
    db: [],
    tracker: ['db'],
    wiki: ['db', 'mail'],
    cache: [],
    docs: [],
  };
  const image = doguImage({ start: 'mkdir -p /data; sleep 3' });
  const site = await startDoguNode(
    Object.entries(dependencies).map(([name, others]) => ({
      name,
      version,
      image,
      fields: { Dependencies: needs(...others) },
    })),
  );
  const install = async (namespace: string, names: string[]): Promise<number> => {
    const ces = await site.open(namespace);
    ces.declare(setOf(names));
    return (await timedTrimtab(['apply', ces.path, '--yes', '--new'], { cluster: site.node })).seconds;
  };
  try {
    // So that neither run pays for unpacking the layer that all the images share.
    await install('warm-up', ['docs']);
    const chain = await install('chain', ['mail', 'ldap', 'sso']);
    const whole = await install('whole', Object.keys(dependencies));
    report({ name: 'Install a chain of 3 dogus', value: chain, unit: 's' });
    report({
      name: 'Install 8 dogus, that chain among them',
      value: whole / chain,
      unit: 'times the chain',
      goal: { atMost: 1.3 },
    });
  } finally {
    await site.stop();
  }
}
