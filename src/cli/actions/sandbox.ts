import { once } from 'node:events';
import { execa } from 'execa';
import { TrimtabError } from '../../model/problem.ts';
import type { SecurityPolicySpec } from '../../sandbox/compute/resources.ts';
import { type Sandbox, startSandbox } from '../../sandbox/index.ts';
import { exitStatus } from '../exit-status.ts';

interface Flags {
  pool?: string[];
  securityPolicy?: string[];
}

const defaultPolicy = 'projects/acme/regions/europe-west1/securityPolicies/edge';

export async function sandbox(command: string[], flags: Flags): Promise<void> {
  const pools = Object.fromEntries((flags.pool ?? ['web=1', 'game=3']).map(parsePool));
  const [first = defaultPolicy, ...others] = flags.securityPolicy ?? [
    defaultPolicy,
    defaultPolicy.replace(/edge$/, 'strict'),
  ];
  const options = { pools, securityPolicies: [parsePolicy(first), ...others.map(parsePolicy)] } as const;
  console.error('Starting the sandbox…');
  const running = await startSandbox(options);
  try {
    const sizes = Object.entries(pools).map(([pool, size]) => `${size} with pool=${pool}`);
    console.error(`The API server is real. Pods are reported as running, but no containers run.
Nodes: ${sizes.join(', ')}. Their VMs are in a Compute Engine stand-in, with ${[first, ...others].join(', ')}.`);
    const crash = running.crashed.then((error) => Promise.reject(error));
    await Promise.race([crash, command.length > 0 ? runAgainst(running, command) : serveUntilStopped(running)]);
  } finally {
    await running.stop();
  }
}

async function serveUntilStopped({ environment }: Sandbox): Promise<void> {
  const stopped = Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
  console.error('\nIn another terminal, run:\n');
  for (const [name, value] of Object.entries(environment)) {
    console.log(`export ${name}='${value.replaceAll("'", "'\\''")}'`);
  }
  console.error(
    '\nThen try "trimtab plan PATH" or "kubectl get nodes". Ctrl-C stops the sandbox and removes all of it.',
  );
  await stopped;
}

async function runAgainst({ environment }: Sandbox, [program = '', ...args]: string[]): Promise<void> {
  const { code, exitCode } = await execa(program, args, { env: environment, stdio: 'inherit', reject: false });
  if (code) throw new TrimtabError(`Cannot run ${program}: ${code}.`, 'Check that it is a program on PATH.');
  process.exitCode = exitCode ?? exitStatus.error;
}

function parsePool(text: string): [string, number] {
  const [, name, size] = /^([a-z](?:[-a-z0-9]{0,38}[a-z0-9])?)=(\d{1,3})$/.exec(text) ?? [];
  if (name) return [name, Number(size)];
  throw new TrimtabError(`"${text}" is not a pool.`, 'Write a lower-case name and a size below 1000, like game=2.');
}

function parsePolicy(url: string): SecurityPolicySpec {
  const [, project, region, name] = /projects\/([^/]+)\/regions\/([^/]+)\/securityPolicies\/([^/]+)$/.exec(url) ?? [];
  if (project && region && name) return { project, region, name };
  throw new TrimtabError(`"${url}" is not a regional security policy.`, `Write it like ${defaultPolicy}.`);
}
