import { digestOf } from '../model/digest.ts';
import type { InstallationRef } from '../state/stored.ts';
import type { Comment, Forge } from './forges/forge.ts';

/** Of a comment's characters, those kept free for the marker and for the outcome of the merge. */
export const commentReserve = 9000;

const outcomeEnd = '\n\n<!-- end of outcome -->\n---\n\n';

/** One installation's comment on one pull request. */
export class PlanComment {
  readonly comments: Comment[];
  readonly #forge: Forge;
  readonly #number: number;
  readonly #marker: string;
  readonly #ours: Comment | undefined;

  static async read(forge: Forge, number: number, marker: string): Promise<PlanComment> {
    const [comments, self] = await Promise.all([forge.comments(number), forge.self()]);
    // Anybody can type the marker, and a plan can quote it, so it counts only at the very start of our own comment.
    const ours = comments.find(({ author, body }) => author === self && body.startsWith(marker));
    return new PlanComment(forge, number, marker, comments, ours);
  }

  private constructor(forge: Forge, number: number, marker: string, comments: Comment[], ours: Comment | undefined) {
    this.comments = comments;
    this.#forge = forge;
    this.#number = number;
    this.#marker = marker;
    this.#ours = ours;
  }

  get exists(): boolean {
    return this.#ours !== undefined;
  }

  /** Gives the comment's address. `notes` go above the plan. */
  async show(markdown: string, notes?: string): Promise<string> {
    const body = `${this.#marker}\n${notes ? notes + outcomeEnd : ''}${markdown}`.trimEnd();
    const ours = this.#ours;
    return ours?.body.trimEnd() === body ? ours.url : this.#forge.writeComment(this.#number, body, ours?.id);
  }

  /** Puts the outcome above the plan, which stays as it was reviewed. */
  showOutcome(markdown: string): Promise<string> {
    const text = this.#ours?.body.slice(this.#marker.length).trimStart() ?? '';
    const end = text.indexOf(outcomeEnd.trimEnd());
    return this.show(end < 0 ? text : text.slice(end + outcomeEnd.length), markdown);
  }
}

/** Clusters that have installations of one name are reported apart by the UID of the state's namespace. */
export function markerOf({ installation, namespace }: InstallationRef, namespaceUid: string | undefined): string {
  return `<!-- trimtab review v1 ${installation} ${digestOf([namespace, namespaceUid]).slice(0, 12)} -->`;
}
