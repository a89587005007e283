// Many workloads that share few images: trimtab against one Trivy run for each container, and against `trivy k8s`.
import { execa } from 'execa';
import pLimit from 'p-limit';
import { pinnedProgramPath } from '../src/programs/index.ts';
import { packageFiles } from '../test/support/advisory-database.ts';
import { installation } from '../test/support/manifests.ts';
import { startRegistry } from '../test/support/registry.ts';
import { createFolder } from '../test/support/repository.ts';
import { createNamespace, runWorkload, scanners, watchedTrivy } from '../test/support/scanning.ts';
import { startCluster } from '../test/support/start-cluster.ts';
import { timedTrimtab } from './command.ts';
import type { Report } from './run.ts';
import { timed } from './timing.ts';

const workloadCount = Number(process.env.TRIMTAB_BENCH_WORKLOADS ?? 500);
const imageCount = 20;
const concurrency = 4;

const offline = [
  ...['--skip-db-update', '--skip-java-db-update', '--skip-check-update', '--skip-version-check'],
  ...['--disable-telemetry', '--offline-scan', '--image-src', 'remote', '--quiet', '--format', 'json'],
];

/** As many packages as a small Alpine service has. */
function filesOf(image: number) {
  const packages = (prefix: string, version: string) =>
    Object.fromEntries(Array.from({ length: 15 }, (_, index) => [`${prefix}-${image}-${index}`, version]));
  return packageFiles({
    alpine: { libkeel: '1.2.3-r0', ...packages('lib', '1.0.0-r0') },
    npm: { 'left-rudder': '2.0.0', ...packages('module', '1.0.0') },
  });
}

export default async function (report: Report) {
  const [cluster, registry, trivy] = await Promise.all([
    startCluster({ controllers: false }),
    startRegistry(),
    watchedTrivy(),
  ]);
  try {
    const pushes = Array.from({ length: imageCount }, (_, index) =>
      registry.push(`app-${index}:1`, { files: filesOf(index) }),
    );
    const images = await Promise.all(pushes);
    const used = Array.from({ length: workloadCount }, (_, index) => images[index % imageCount]!);
    await createNamespace(cluster.client, 'bench');
    await pLimit(8).map(used, (image, index) =>
      runWorkload(cluster.client, 'bench', `app-${index}`, image.reference, image),
    );

    const repository = createFolder({
      'installation.yaml': installation('bench', { mode: 'SingleNamespace', targetNamespaces: ['bench'] }),
    });
    const run = async (enabled: string[], command: string, ...flags: string[]) => {
      repository.write({ 'scanners.yaml': scanners({ enabled, concurrency }) });
      return (await timedTrimtab([command, repository.path, ...flags], { cluster, env: trivy.env })).seconds;
    };
    const likeTrivyK8s = ['vulnerability', 'exposedSecret', 'configAudit', 'rbacAssessment'];
    await run(likeTrivyK8s, 'apply', '--yes');

    // Neither side writes reports here. trimtab also makes the SBOMs, and reads the cluster.
    const imagesOnly = await run(['vulnerability', 'exposedSecret', 'sbom'], 'scan', '--dry-run');
    trivy.takeRuns();
    const first = await run(likeTrivyK8s, 'scan');
    const pulls = trivy.takeRuns().filter((line) => line.startsWith('image ')).length;
    const second = await run(likeTrivyK8s, 'scan');
    const runsAgain = trivy.takeRuns().length;

    const program = await pinnedProgramPath('trivy');
    const cache = ['--cache-dir', `${trivy.database}/..`];
    const scanImage = ({ reference }: { reference: string }) =>
      execa(program, [
        'image',
        ...offline,
        ...cache,
        '--cache-backend',
        'memory',
        '--scanners',
        'vuln,secret',
        reference,
      ]);
    const start = performance.now();
    await pLimit(concurrency).map(used, scanImage);
    const eachContainer = (performance.now() - start) / 1000;
    const k8s = [
      ...['k8s', ...offline, ...cache, '--kubeconfig', cluster.kubeconfig, '--include-namespaces', 'bench'],
      ...['--disable-node-collector', '--scanners', 'vuln,secret,misconfig,rbac', '--parallel', String(concurrency)],
      ...['--timeout', '20m', '--report', 'all', '--output', `${trivy.database}/../k8s.json`],
    ];
    // `trivy k8s` takes minutes, so it is stopped once it has run for long enough to decide both goals.
    const patience = Math.ceil(Math.max(40, 2 * first, 12 * second));
    const options = { timeout: patience * 1000, killSignal: 'SIGKILL', env: { TMPDIR: repository.path } } as const;
    const trivyK8s = Math.min(await timed(program, k8s, options), patience);
    const bound = trivyK8s === patience ? ' (a lower bound: `trivy k8s` was stopped)' : '';

    const size = `${workloadCount} workloads, ${imageCount} images`;
    report({ name: `Image scans for ${size}`, value: pulls, unit: 'scans', goal: { atMost: imageCount } });
    report({ name: 'Trivy runs in a second pass', value: runsAgain, unit: 'runs', goal: { atMost: 0 } });
    report({ name: 'Image scanners, without writing reports', value: imagesOnly, unit: 's' });
    report({ name: 'One Trivy run for each container', value: eachContainer, unit: 's' });
    report({
      name: 'Faster than one run for each container',
      value: eachContainer / imagesOnly,
      unit: 'x',
      goal: { atLeast: 10 },
    });
    report({ name: 'First full pass, with writing reports', value: first, unit: 's' });
    report({ name: 'Second pass', value: second, unit: 's' });
    report({ name: `\`trivy k8s\`${bound}`, value: trivyK8s, unit: 's' });
    report({ name: `First pass, faster than it${bound}`, value: trivyK8s / first, unit: 'x', goal: { atLeast: 1 } });
    report({
      name: `Second pass, faster than it${bound}`,
      value: trivyK8s / second,
      unit: 'x',
      goal: { atLeast: 10 },
    });
  } finally {
    await Promise.all([cluster.stop(), registry.stop()]);
  }
}
