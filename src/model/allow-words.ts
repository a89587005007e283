// What `--allow` takes besides policies and steps.

/** Lets no held step through. */
export const noHolds = 'none';
/** The commit does not wait for `sync.after`. */
export const skipsPromotion = 'promotion';
