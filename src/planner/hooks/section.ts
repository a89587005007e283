/** In the place of a module's name, on the tasks of manifests' hooks and in the state. */
export const hooksModule = 'hooks';
