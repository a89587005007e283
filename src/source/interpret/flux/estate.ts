import type { Context } from '../context.ts';
import type { Foreign } from '../foreign.ts';
import type { Catalog } from './catalog.ts';
import type { Lockdown } from './components.ts';

/** All that the translation of one of Flux's objects may look at. */
export interface Estate extends Context {
  catalog: Catalog;
  /** That of the controller which reconciles the object. */
  lockdown(object: Foreign): Lockdown;
  isUnverified(url: string): boolean;
}
