import { setMaxListeners } from 'node:events';
import { delimiter, resolve } from 'node:path';
import type { KubeClient } from '../../kube/client.ts';
import { contextNames, inClusterContext } from '../../kube/kubeconfig.ts';
import { modules } from '../../modules/index.ts';
import { count } from '../../render/words.ts';
import { Fleet } from '../../state/fleet.ts';
import type { InstallationRef } from '../../state/stored.ts';
import { fleetSite } from '../../ui/fleet-site.ts';
import { Observatory } from '../../ui/observatory.ts';
import { serve, serveSite } from '../../ui/server.ts';
import { connectToInstallation, type InstallationFlags } from '../agent-flags.ts';

type Flags = InstallationFlags & { port?: number };

export async function ui(flags: Flags): Promise<void> {
  const { client, installationRef } = await connectToInstallation(flags);
  const url = await open(client, installationRef, flags, untilInterrupted());
  announce(`${installationRef.installation} of ${client.server}`, url);
}

export async function fleetUi(flags: Flags): Promise<void> {
  const [contexts, signal] = [contextNames(flags), untilInterrupted()];
  const fleet = new Fleet({ ...flags, timeout: 5000 });
  const openOne = (context: string, ref: InstallationRef): Promise<string> =>
    open(fleet.clientOf(context), ref, { ...flags, port: 0 }, signal);
  const url = await serveSite(fleetSite(fleet, contexts, openOne, signal), { port: flags.port ?? 0, signal });
  announce(`the installations of ${count(contexts.length, 'context')}`, url);
}

async function open(
  client: KubeClient,
  installationRef: InstallationRef,
  flags: Flags,
  signal: AbortSignal,
): Promise<string> {
  const observatory = await Observatory.open(client, installationRef, { modules, signal });
  const pageData = {
    ...installationRef,
    server: client.server,
    flags: flagsToReach(installationRef, client.transport.contextName, flags.kubeconfig),
  };
  const url = await serve(observatory, pageData, { port: flags.port ?? 0, signal });
  observatory.start();
  return url;
}

function untilInterrupted(): AbortSignal {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  // A library's own listener ends the process by the signal once it finds itself alone, so ours stays.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stop.abort());
  return stop.signal;
}

function announce(what: string, url: string): void {
  console.error(`Showing ${what}. Whoever has this address can read it; Ctrl-C stops.`);
  console.log(url);
}

/** A copied command must reach this installation from any terminal and folder, also after a change of context. */
function flagsToReach({ installation, namespace }: InstallationRef, context: string, given?: string): string[] {
  const listed = process.env.KUBECONFIG;
  // The flag takes one file.
  const kubeconfig = given ?? (listed?.includes(delimiter) ? undefined : listed);
  const connection = [`--context=${context}`, ...(kubeconfig ? [`--kubeconfig=${resolve(kubeconfig)}`] : [])];
  return [
    `--installation=${installation}`,
    `--namespace=${namespace}`,
    ...(context === inClusterContext ? [] : connection),
  ];
}
