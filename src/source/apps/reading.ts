import { describe, type ObjectRef } from '../../model/object.ts';
import type { Manifest } from '../../model/repository.ts';
import { settingsOf } from '../../model/settings.ts';
import { checkDeclaration, isDeclaration, isInstallation } from '../declarations.ts';
import type { Documents } from '../documents.ts';
import { limits } from '../limits.ts';
import { NotDownloaded, problemOf, SourceError } from '../source-error.ts';
import { unreadableTree } from '../tree/tree.ts';
import { type Built, buildApp } from './build.ts';
import { isBesideInstallation } from './claims.ts';
import { type Confinement, confinementOf, misplacedDeclarations } from './confinement.ts';
import type { AppContext, AppDeclaration } from './context.ts';
import { keySecretOf, withKeysOf } from './keys.ts';
import type { LiveInputs } from './live-inputs.ts';
import { markDocuments } from './marks.ts';
import { sourceSecretsOf } from './open-source.ts';
import { type Supply, type VariableSource, variableSourcesOf, variablesOf } from './variables.ts';

/** Finds an entry's object among some documents. */
export type FindSupply = (source: VariableSource, own: Manifest[]) => Manifest | undefined;

/** One App on its way from its declaration to its documents. Nothing that is wrong with it is thrown. */
export class AppReading {
  readonly document: Manifest;
  /** What it has given so far. With problems, it is fit only for finding the Apps that it declares. */
  documents: Documents = { manifests: [], problems: [], notices: [] };
  built: Built | undefined;
  confinement: Confinement = {};
  /** The Secrets of the cluster that its source and its encrypted files need. */
  sourceSecrets: ObjectRef[] = [];
  /** Its source has not been downloaded, and the load may download nothing. */
  isLeftOut = false;
  readonly #context: AppContext;
  #level = 1;
  #app: AppDeclaration | undefined;
  #sources: VariableSource[] = [];
  /** The content of the commit's objects that `documents` were made with, or null for each that it lacked. */
  #madeWith: (string | null)[] | undefined;

  constructor(document: Manifest, context: AppContext) {
    this.document = document;
    this.#context = context;
  }

  async build(declaring: AppReading | undefined, live: LiveInputs): Promise<void> {
    const parent = declaring?.confinement;
    this.#level = declaring ? declaring.#level + 1 : 1;
    this.confinement = parent ?? {};
    // Assembling the repository reports a declaration that fails its schema.
    const app = (await checkDeclaration(this.document)).declaration as AppDeclaration | undefined;
    if (!app) return;
    try {
      if (this.#level > limits.appNesting) {
        const message = `App ${app.name} is nested past the limit of ${limits.appNesting} levels.`;
        throw new SourceError(message, app.position, 'Declare it nearer to the Installation.');
      }
      this.confinement = confinementOf(app, parent);
      this.#sources = variableSourcesOf(app, settingsOf(this.#context.installation.value), this.confinement);
      const keys = keySecretOf(app, this.#context, this.confinement);
      this.sourceSecrets = [...sourceSecretsOf(app, parent), ...(keys ? [keys.ref] : [])];
      const decrypt = keys ? withKeysOf(keys, this.#context.decrypt, live) : this.#context.decrypt;
      this.built = await buildApp(app, { ...this.#context, decrypt }, this.confinement);
      this.#app = app;
    } catch (error) {
      this.#fail(error, app);
    }
  }

  /**
   * Substitutes, unless that has been done with the same objects. Without `live`, it waits for a later round to bring
   * what the commit seems to lack. Gives whether the documents have changed.
   */
  async finish(find: FindSupply, live?: LiveInputs): Promise<boolean> {
    const [app, built] = [this.#app, this.built];
    if (!app || !built) return false;
    const own = built.manifests.map((one) =>
      one.namespace ? one : { ...one, namespace: app.value.spec.defaultNamespace },
    );
    const inCommit = this.#sources.map((source) => find(source, own));
    const contents = inCommit.map((manifest) => manifest?.json ?? null);
    if (this.#madeWith?.every((content, index) => content === contents[index])) return false;
    if (!live && contents.includes(null)) return false;
    this.#madeWith = contents;
    try {
      const supplies = await Promise.all(
        this.#sources.map((source, index) => inCommit[index] ?? (live?.supply(source) as Promise<Supply>)),
      );
      this.documents = await this.#documentsOf(app, built, supplies);
    } catch (error) {
      this.#fail(error, app);
    }
    return true;
  }

  async #documentsOf(app: AppDeclaration, built: Built, supplies: Supply[]): Promise<Documents> {
    const variables = variablesOf(app, this.#sources, supplies);
    const written = built.manifests.filter((manifest) => !this.#staysOutside(manifest, built));
    // As in Flux, with no variable at all even a default is left as it is.
    const substituted =
      variables.values.size > 0 || variables.isPartial
        ? (await import('./substitute.ts')).substitute(written, variables, this.#context.decryptionGuard)
        : { manifests: written, problems: [], notices: [] };
    const manifests = await markDocuments(app, substituted.manifests);
    const offline = this.#sources
      .filter((_, index) => supplies[index] === 'offline')
      .map(({ ref, locate }) => ({
        message: `Only the cluster has ${describe(ref)}, so its variables are left as they are written.`,
        position: locate(),
      }));
    const problems = [
      ...built.problems,
      ...substituted.problems,
      ...misplacedDeclarations(manifests, this.confinement),
    ];
    const notices = [...built.notices, ...substituted.notices, ...offline];
    return {
      // A second Installation would fail the whole repository.
      manifests: manifests.filter((manifest) => !isInstallation(manifest)),
      problems: problems.map((problem) => ({ ...problem, app: app.name })),
      notices: notices.map((notice) => ({ ...notice, app: app.name })),
    };
  }

  /** An App's folder may hold its own declaration, or even the Installation with its Policies. */
  #staysOutside(manifest: Manifest, { source, walked }: Built): boolean {
    if (source) return false;
    const { kind, name, position } = manifest;
    const own = this.document;
    if (isBesideInstallation(manifest, this.#context.installation)) return true;
    if (isDeclaration(manifest) && kind === 'App') return name === own.name && position.file === own.position.file;
    const isSafeguard = isDeclaration(manifest) && (kind === 'Installation' || kind === 'Policy');
    return isSafeguard && !!walked?.read.includes(this.#context.installation.position.file);
  }

  #fail(error: unknown, app: AppDeclaration): void {
    this.#context.signal?.throwIfAborted();
    const problem = { ...problemOf(error, app.position), app: app.name };
    const notice = {
      message: `App ${app.name} is left out: ${problem.message}`,
      position: problem.position,
      app: app.name,
    };
    // Neither kind of load is ever applied, so leaving the App out cannot prune it.
    const { offline, withoutKeys } = this.#context.options;
    const isLeftOut = error instanceof NotDownloaded && (offline || withoutKeys);
    this.isLeftOut = !!isLeftOut;
    if (isLeftOut) this.built = { manifests: [], problems: [], notices: [], source: { tree: unreadableTree(error) } };
    this.documents = { manifests: [], problems: isLeftOut ? [] : [problem], notices: isLeftOut ? [notice] : [] };
  }
}
