import { messageOf, TrimtabError } from '../../model/problem.ts';
import { Fields } from './descriptor-fields.ts';
import { operatorName } from './names.ts';
import { isConstraint, isVersion } from './version.ts';

export type Dependency = { type: string; name: string; constraint: string; optional: boolean };
export type Volume = {
  name: string;
  path: string;
  owner: string;
  group: string;
  persistent: boolean;
  configMap?: string;
};
export type Account = { producer: string; kind: string; params: string[] };
export type ExposedPort = { protocol: string; container: number; host: number };
export type Setting = {
  key: string;
  default?: string;
  optional: boolean;
  encrypted: boolean;
  global: boolean;
  validation?: { type: string; values: string[] };
};

/** What trimtab uses of a dogu.json. */
export interface Descriptor {
  /** `namespace/name`. */
  fullName: string;
  name: string;
  version: string;
  /** With its tag. */
  image: string;
  dependencies: Dependency[];
  volumes: Volume[];
  accounts: Account[];
  commands: Map<string, string>;
  ports: ExposedPort[];
  /** Its entry in the Warp menu, if it asks for one. */
  menu?: { title: string; category: string };
  /** What `doguctl state` says once the dogu has started. */
  readyState?: string;
  livenessPort?: number;
  settings: Setting[];
  security: { add: string[]; drop: string[]; runAsNonRoot: boolean; readOnlyRootFileSystem: boolean };
  /** The whole file on one line, which dogus read at run time. */
  json: string;
}

const maxDescriptorBytes = 400_000;

/** `origin` names the file or address in errors. */
export function parseDescriptor(text: string, origin: string): Descriptor {
  try {
    if (text.length > maxDescriptorBytes) throw new Error('it is larger than 400 kB');
    const value = JSON.parse(text);
    return { ...read(new Fields(value)), json: JSON.stringify(value) };
  } catch (error) {
    const reason = messageOf(error).replace(
      /in JSON at position (\d+).*/,
      (_, offset) => `on line ${text.slice(0, Number(offset)).split('\n').length}`,
    );
    throw new TrimtabError(`${origin} is not a dogu descriptor: ${reason}.`);
  }
}

function read(root: Fields): Omit<Descriptor, 'json'> {
  const fullName = root.required('Name', (name) => /^[^/\s]+\/[^/\s]+$/.test(name), 'NAMESPACE/NAME');
  const version = root.required('Version', isVersion, 'a dogu version');
  const check = (type: string): Fields | undefined =>
    root.objects('HealthChecks').find((it) => it.text('Type') === type);
  const state = check('state');
  const security = root.object('Security');
  return {
    fullName,
    name: simpleName(fullName),
    version,
    image: `${root.required('Image')}:${version}`,
    dependencies: [...dependencies(root, 'Dependencies', false), ...dependencies(root, 'OptionalDependencies', true)],
    volumes: root.objects('Volumes').map(volume),
    accounts: root.objects('ServiceAccounts').map((account) => ({
      producer: account.required('Type'),
      kind: account.text('Kind') ?? 'dogu',
      params: account.texts('Params'),
    })),
    commands: new Map(root.objects('ExposedCommands').map((it) => [it.required('Name'), it.required('Command')])),
    ports: root.objects('ExposedPorts').map((port) => ({
      protocol: port.text('Type')?.toLowerCase() ?? 'tcp',
      container: port.port('Container'),
      host: port.port('Host'),
    })),
    menu: root.texts('Tags').includes('warp')
      ? { title: root.text('DisplayName') ?? simpleName(fullName), category: root.text('Category') ?? 'Other' }
      : undefined,
    readyState: state && (state.text('State') ?? 'ready'),
    livenessPort: check('tcp')?.port('Port'),
    settings: root.objects('Configuration').map(setting),
    security: {
      add: security.object('Capabilities').texts('Add'),
      drop: security.object('Capabilities').texts('Drop'),
      runAsNonRoot: security.flag('RunAsNonRoot') ?? false,
      readOnlyRootFileSystem: security.flag('ReadOnlyRootFileSystem') ?? false,
    },
  };
}

export function simpleName(fullName: string): string {
  return fullName.slice(fullName.lastIndexOf('/') + 1);
}

function dependencies(root: Fields, key: string, optional: boolean): Dependency[] {
  // The first format listed bare names.
  return root
    .objects(key, (name) => ({ name }))
    .map((dependency) => ({
      type: dependency.text('Type') ?? 'dogu',
      name: simpleName(dependency.required('Name')),
      constraint: dependency.text('Version') ? dependency.required('Version', isConstraint, 'a constraint') : '',
      optional,
    }));
}

function volume(fields: Fields): Volume {
  const params = fields
    .objects('Clients')
    .find((client) => client.text('Name') === operatorName)
    ?.object('Params');
  return {
    name: fields.required('Name'),
    path: fields.required('Path'),
    owner: fields.text('Owner') ?? '',
    group: fields.text('Group') ?? '',
    persistent: fields.flag('NeedsBackup') ?? true,
    configMap: params?.text('Type') === 'configmap' ? params.object('Content').required('Name') : undefined,
  };
}

function setting(fields: Fields): Setting {
  const validation = fields.object('Validation');
  const type = validation.text('Type');
  return {
    key: fields.required('Name'),
    default: fields.text('Default'),
    optional: fields.flag('Optional') ?? false,
    encrypted: fields.flag('Encrypted') ?? false,
    global: fields.flag('Global') ?? false,
    validation: type ? { type, values: validation.texts('Values') } : undefined,
  };
}

export function hasDataVolume({ volumes }: Descriptor): boolean {
  return volumes.some(({ persistent, configMap }) => persistent && !configMap);
}
