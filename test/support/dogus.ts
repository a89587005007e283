// Descriptors, sets and small images of our own that follow the dogu contract. No real dogu image is available.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import which from 'which';
import type { KubeClient } from '../../src/kube/client.ts';
import { documentOf } from '../../src/modules/dogus/config/store.ts';
import type { Image } from './registry.ts';

export const volume = (Name: string, Path: string, more = {}) => ({
  Name,
  Path,
  Owner: '1000',
  Group: '1000',
  ...more,
});

export const commands = (...names: string[]) => names.map((Name) => ({ Name, Command: `/${Name}.sh` }));

export const needs = (...entries: string[]) =>
  entries.map((entry) => ({ type: 'dogu', name: entry.split(' ')[0], version: entry.split(' ')[1] }));

/** `host` is the image registry. */
export const descriptor = (name: string, Version: string, more: object = {}, host = 'images.invalid') => ({
  Name: `official/${name}`,
  Version,
  Image: `${host}/official/${name}`,
  HealthChecks: [{ Type: 'state' }],
  ...more,
});

/** The files of a registry in the folder `dogus`. */
export const registryFiles = (descriptors: { Name: string; Version: string }[]) =>
  Object.fromEntries(descriptors.map((it) => [`dogus/${it.Name}/${it.Version}.json`, JSON.stringify(it)]));

export const doguSet = (namespace: string, dogus: object, more: object = {}) => ({
  apiVersion: 'trimtab.dev/v1',
  kind: 'DoguSet',
  metadata: { name: 'ces' },
  spec: { namespace, registry: { path: 'dogus' }, dogus, ...more },
});

/** An installation that keeps its state beside its dogus, so that each test has a namespace to itself. */
export const ownInstallation = (namespace: string, sync: object = {}) => ({
  apiVersion: 'trimtab.dev/v1',
  kind: 'Installation',
  metadata: { name: namespace },
  spec: { mode: 'OwnNamespace', namespace, sync: { timeout: '4m', ...sync } },
});

export async function readConfig(client: KubeClient, kind: 'ConfigMap' | 'Secret', namespace: string, name: string) {
  return Object.fromEntries(documentOf(await client.get({ apiVersion: 'v1', kind, namespace, name })).entries());
}

/** A stand-in for Cloudogu's doguctl, with only its `state` command. */
const doguctl = `#!/bin/sh
if [ $# -gt 1 ]; then echo "$2" >/var/ces/state/state; else cat /var/ces/state/state; fi`;

/** Busybox with these scripts, which it runs as /NAME.sh. `start` prepares; the dogu is then ready and serves /data. */
export function doguImage(scripts: Record<string, string>, more: Image = {}): Image {
  const busybox = which.sync('busybox');
  const applets = String(execFileSync(busybox, ['--list']))
    .split('\n')
    .filter((name) => name && name !== 'busybox');
  const serve = 'httpd -p 8080 -h /data; doguctl state ready; sleep 86400 & wait';
  const all = { ...scripts, start: `trap exit TERM\n${scripts.start ?? ''}\n${serve}` };
  return {
    files: {
      'bin/busybox': readFileSync(busybox),
      ...Object.fromEntries(applets.map((name) => [`bin/${name}`, { link: 'busybox' }])),
      'bin/doguctl': doguctl,
      ...Object.fromEntries(Object.entries(all).map(([name, text]) => [`${name}.sh`, `#!/bin/sh\nset -e\n${text}\n`])),
      ...more.files,
    },
    config: { Cmd: ['/start.sh'], Env: ['PATH=/bin'], ExposedPorts: { '8080/tcp': {} }, ...more.config },
  };
}
