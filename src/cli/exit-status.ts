export const exitStatus = { done: 0, error: 1, steps: 2, held: 3, denied: 4 } as const;
