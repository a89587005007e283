/** What Cloudogu's installer (ecosystem-core 4.8.1) seeds, and what the dogus' startup scripts cannot do without. */
import type { Entries } from './document.ts';

export const certificateKey = 'certificate/server.crt';

export const globalDefaults: Record<string, string> = {
  domain: 'ces.localdomain',
  admin_group: 'cesAdmin',
  default_dogu: 'cas',
  'k8s/use_internal_ip': 'false',
  'password-policy/must_contain_capital_letter': 'true',
  'password-policy/must_contain_lower_case_letter': 'true',
  'password-policy/must_contain_digit': 'true',
  'password-policy/must_contain_special_character': 'true',
  'password-policy/min_length': '14',
};

export interface Startup {
  defaults: Record<string, string>;
  /** Passwords that it reads in its first start only, and for which it has a well-known fallback. */
  passwords: string[];
  /** The keys that it reads with no fallback. Descriptors call several of them optional. */
  needs(config: Entries): string[];
  needsGlobal: string[];
  /** An optional dependency that is none with this configuration, and the other way out. */
  needsDogu?(config: Entries): { name: string; otherwise: string } | undefined;
}

const casNeeds = ['ds_type', 'host', 'port', 'search_filter', 'attribute_id', 'attribute_mail', 'attribute_group'];
const externalDirectory = ['base_dn', 'connection_dn', 'password'];

const startups = new Map<string, Partial<Startup>>([
  ['postfix', { defaults: { relayhost: 'n/a' }, needs: () => ['relayhost'], needsGlobal: ['domain'] }],
  [
    'ldap',
    {
      defaults: { admin_username: 'admin', admin_mail: 'admin@ces.invalid', admin_member: 'true' },
      passwords: ['admin_password'],
      needsGlobal: ['domain'],
    },
  ],
  [
    'cas',
    {
      defaults: {
        'ldap/ds_type': 'embedded',
        'ldap/host': 'ldap',
        'ldap/port': '389',
        'ldap/search_filter': '(objectClass=person)',
        'ldap/attribute_id': 'uid',
        'ldap/attribute_mail': 'mail',
        'ldap/attribute_fullname': 'cn',
        'ldap/attribute_group': 'memberOf',
      },
      needs: (config) =>
        [...casNeeds, ...(config.get('ldap/ds_type') === 'external' ? externalDirectory : [])].map(
          (key) => `ldap/${key}`,
        ),
      needsGlobal: ['fqdn', 'domain', certificateKey],
      needsDogu: (config) =>
        config.get('ldap/ds_type') === 'external'
          ? undefined
          : { name: 'ldap', otherwise: 'set "ldap/ds_type: external"' },
    },
  ],
  ['redmine', { needsGlobal: ['fqdn', 'domain', 'admin_group', certificateKey] }],
]);

/** By simple name, since a dogu keeps its scripts in another registry namespace. */
export function startupOf(dogu: string): Startup {
  return { defaults: {}, passwords: [], needs: () => [], needsGlobal: [], ...startups.get(dogu) };
}
