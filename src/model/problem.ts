export interface Position {
  /** Relative to the repository's root, with forward slashes. */
  file: string;
  line?: number;
  column?: number;
  /** The App for which the file was read. */
  app?: string;
}

export interface Notice {
  message: string;
  position?: Position;
  /** The key of the object that this is about. */
  target?: string;
  /** The App that this is about, where the position does not say so or names another. */
  app?: string;
  /** For the notices that other code has to recognise. */
  code?: 'saved-plan';
}

export interface Problem extends Notice {
  /**
   * `invalid`: the repository is wrong, so none of its steps run, or none of one App's if it is about that App.
   * `unknown`: something live could not be determined; steps that do not need it go on.
   */
  type: 'invalid' | 'unknown';
  remedy?: string;
}

/** A failure that the user can act on. It is printed without a stack. */
export class TrimtabError extends Error {
  readonly remedy: string | undefined;

  constructor(message: string, remedy?: string, options?: ErrorOptions) {
    super(message, options);
    this.remedy = remedy;
  }
}

export function invalid(message: string, position?: Position, remedy?: string): Problem {
  return { type: 'invalid', message, position, remedy };
}

export function appOf({ app, position }: Notice): string | undefined {
  return app ?? position?.app;
}

/** Whether it keeps every step of a commit from running, and not only those of one App. */
export function stopsCommit(problem: Problem): boolean {
  return problem.type === 'invalid' && appOf(problem) === undefined;
}

export function messageOf(error: unknown): string {
  if (error instanceof TrimtabError && error.remedy) return `${error.message} ${error.remedy}`;
  return error instanceof Error ? error.message : String(error);
}

export function formatPosition({ file, line, column }: Position): string {
  return [file, line, column].filter((part) => part !== undefined).join(':');
}

export function formatProblem({ position, message, remedy }: Notice & { remedy?: string }): string {
  return [position && `${formatPosition(position)}:`, message, remedy].filter(Boolean).join(' ');
}
