import type { Resolved } from '../model/repository.ts';
import type { Reach } from './remote/access.ts';
import type { Download, Downloads } from './remote/downloads.ts';
import type { Reference } from './remote/references.ts';
import { SourceError } from './source-error.ts';
import type { Tree } from './tree/tree.ts';

/** What one unit reads from outside the repository. It loads no code until something is asked for. */
export class Remotes {
  readonly reach: Reach;
  readonly #pinned: Resolved | undefined;
  readonly #isConfined: boolean;
  readonly #shared: { downloads?: Promise<Downloads> };
  /** Those whose references can move, by name. */
  readonly #moving = new Map<string, Download>();

  /** `pinned` is what its references stood for when it was accepted. */
  constructor(reach: Reach, pinned?: Resolved, shared = {}, isConfined = false) {
    this.#isConfined = isConfined;
    this.reach = reach;
    this.#pinned = pinned;
    this.#shared = shared;
  }

  /** For another unit of the same load. */
  sibling(pinned: Resolved | undefined, isConfined: boolean): Remotes {
    return new Remotes(this.reach, pinned, this.#shared, isConfined);
  }

  /** `name` stands for the reference in `resolved`. */
  async open(name: string, reference: Reference): Promise<Tree> {
    if (this.#isConfined && 'git' in reference && /^file:/i.test(reference.git)) {
      throw new SourceError("A confined App cannot read a repository from the machine's disk.");
    }
    this.#shared.downloads ??= import('./remote/downloads.ts').then(({ Downloads }) => new Downloads(this.reach));
    const download = await (await this.#shared.downloads).get(reference, this.#pinned?.[name]);
    if (download.hasMoved) this.#moving.set(name, download);
    return download.tree;
  }

  get resolved(): Resolved | undefined {
    const entries = [...this.#moving].map(([name, { revision }]) => [name, revision]).sort();
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }

  /** A source that is pinned, or that cannot be asked, has not moved. */
  async hasMoved(): Promise<boolean> {
    const answers = [...this.#moving].map(
      ([name, { hasMoved }]) => !this.#pinned?.[name] && hasMoved?.().catch(() => false),
    );
    return (await Promise.all(answers)).includes(true);
  }
}
