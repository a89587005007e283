import { resolveDigest } from '../../../kube/image-registry.ts';
import { transport } from '../../../kube/registry-transport.ts';
import type { Target } from '../subjects/targets.ts';
import { hasLapsed, type ScanContext } from './context.ts';
import { loginsForImage, readCaBundle } from './credentials.ts';
import type { KeptScans } from './kept-scans.ts';
import { pullNames } from './mirrors.ts';

/** Where tags point, for containers whose pods tell no digest. */
export class Tags {
  readonly #context: ScanContext;
  readonly #kept: KeptScans;
  /** No digest means that only Trivy, with its cloud identity, can tell. */
  readonly #known = new Map<string, { digest?: string; at: number }>();

  constructor(context: ScanContext, kept: KeptScans) {
    this.#context = context;
    this.#kept = kept;
  }

  /** Adds the digest to an image that has none, where it can be told. */
  locate(image: string, users: Target[]): { image: string; isPending: boolean } {
    if (image.includes('@')) return { image, isPending: false };
    const { queue, patience } = this.#context;
    const known = this.#known.get(image);
    const isFresh = known !== undefined && !hasLapsed(this.#context, known.at);
    const isStarting = patience > 0 && users.every(({ pod }) => Date.now() < (pod?.startingSince ?? 0) + patience);
    if (!isFresh && !isStarting) queue.request(`tag:${image}`, () => this.#resolve(image, users));
    return { image: known?.digest ? `${image}@${known.digest}` : image, isPending: !isFresh && !known?.digest };
  }

  learn(tag: string, digest: string): void {
    this.#known.set(tag, { digest, at: Date.now() });
  }

  keepOnly(images: ReadonlyMap<string, unknown>): void {
    for (const tag of this.#known.keys()) if (!images.has(tag)) this.#known.delete(tag);
  }

  async #resolve(tag: string, users: Target[]): Promise<void> {
    const { client, config, signal } = this.#context;
    const ca = await readCaBundle(client, config).catch(() => undefined);
    for (const name of pullNames(config, tag)) {
      const logins = await loginsForImage(client, config, name, users).catch(() => []);
      for (const login of [...logins, undefined]) {
        const deadline = AbortSignal.any([signal, AbortSignal.timeout(10_000)]);
        const send = ca ? transport(ca, deadline) : undefined;
        const digest = await resolveDigest(name, login, deadline, send).catch(() => undefined);
        if (digest) return this.learn(tag, digest);
      }
    }
    const pulled = this.#kept.all().find(({ tags }) => !hasLapsed(this.#context, tags[tag] ?? 0));
    this.#known.set(tag, { digest: pulled?.digest, at: pulled?.tags[tag] ?? Date.now() });
  }
}
