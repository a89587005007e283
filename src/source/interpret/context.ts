import { hash } from 'node:crypto';
import type { App } from '../../generated/app.ts';
import type { HelmChart } from '../../generated/helm-chart.ts';
import type { Installation } from '../../generated/installation.ts';
import type { Manifest } from '../../model/repository.ts';
import type { Documents } from '../documents.ts';
import type { Tree } from '../tree/tree.ts';
import type { Translation } from './outcome.ts';
import type { Identity } from './this-repository.ts';

export type AppSpec = App['spec'];
export type Source = NonNullable<AppSpec['source']>;
export type ChartSpec = HelmChart['spec'];

/** Who reads a source. */
export interface Reader {
  user: Manifest;
  /** The App whose own source it is, and whose accepted revision of it counts. */
  app?: string;
}

/** What a translation may ask for beside the documents. */
export interface Context {
  installation: Installation;
  /** The Installation's folder. */
  folder: string;
  identity: Identity;
  /** This repository's files, or a source's. Throws if it is down, or if the command downloads nothing. */
  treeOf(source: Source | undefined, reader: Reader): Promise<Tree>;
  /** What a HelmChart renders with no cluster. */
  renderChart(chart: Manifest, tree: Tree): Promise<Documents>;
  /** Some source has not been downloaded, and may declare what seems to be missing. */
  isPartial: boolean;
  /** The App that a document is part of. */
  parentOf(document: Manifest): App | undefined;
  /** The namespaces that its App is confined to, if it is. */
  homesOf(document: Manifest): string[] | undefined;
  /** For a translation that reads files: later rounds get the same answer while the document and `inputs` stand. */
  once(document: Manifest, inputs: unknown, translate: () => Promise<Translation>): Promise<Translation>;
}

/** It depends on no other object, so an App keeps its name when a namesake appears in another namespace. */
export function appName({ name, namespace }: { name: string; namespace?: string }, toolNamespace: string): string {
  return !namespace || namespace === toolNamespace ? name : `${name}.${namespace}`;
}

/** As Flux shortens a name to the 53 characters that Helm allows. */
export function shortened(name: string): string {
  return name.length <= 53 ? name : `${name.slice(0, 40)}-${hash('sha256', name).slice(0, 12)}`;
}
