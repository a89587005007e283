import type { Operation, Work } from './operations.ts';
import { invalidField, notFound, Refusal } from './refusal.ts';
import { accessConfigsOf, type SecurityPolicy } from './resources.ts';
import { type Call, type Cloud, nameIn, type Route, route, waitFor } from './route.ts';
import {
  checkContent,
  newFingerprint,
  type PolicyContent,
  type PolicyRule,
  patched,
  requireFingerprint,
} from './security-policies.ts';

const policies = 'regions/:location/securityPolicies';

function policyOf({ project, location, name }: Call, { resources }: Cloud): SecurityPolicy {
  const path = `projects/${project}/regions/${location}/securityPolicies/${name}`;
  return resources.securityPolicies.get(path) ?? notFound(path);
}

/** Only some methods know `validateOnly`. The others ignore it, and write. */
function start(call: Call, prepare: () => Work): Operation {
  const isCheck = call.query.get('validateOnly') === 'true' && /(securityPolicies|addRule|patchRule)$/.test(call.path);
  return call.start(() => {
    const work = prepare();
    return isCheck ? { perform: () => undefined } : work;
  });
}

function edit(
  method: string,
  template: string,
  change: (policy: SecurityPolicy, call: Call) => Partial<PolicyContent>,
): Route {
  return route(`regionSecurityPolicies.${method}`, 'writes', template, (call, cloud) =>
    start(call, () => {
      const policy = policyOf(call, cloud);
      const changes = change(policy, call);
      checkContent({ ...policy, ...changes });
      return { targetId: policy.id, perform: () => Object.assign(policy, changes, { fingerprint: newFingerprint() }) };
    }),
  );
}

function ruleIn({ rules }: SecurityPolicy, { query }: Call): PolicyRule {
  const found = rules.find(({ priority }) => String(priority) === query.get('priority'));
  return found ?? invalidField('priority', 'The policy does not contain a rule at this priority.');
}

const maskOf = ({ query }: Call): string[] => query.get('updateMask')?.split(',') ?? [];

export const policyRoutes: Route[] = [
  route('regionSecurityPolicies.get', 'reads', `GET ${policies}/:name`, policyOf),
  route('regionSecurityPolicies.insert', 'writes', `POST ${policies}`, (call, { resources }) =>
    start(call, () => {
      const { type, description, rules, userDefinedFields } = call.body;
      const name = nameIn(call);
      if (resources.securityPolicies.has(`${call.path}/${name}`)) {
        throw new Refusal(409, 'alreadyExists', `The resource '${call.path}/${name}' already exists`);
      }
      if (rules?.length) checkContent({ rules, userDefinedFields });
      const spec = { project: call.project, region: call.location, name, type, description, rules, userDefinedFields };
      return { targetId: `${call.path}/${name}`, perform: () => resources.addSecurityPolicy(spec) };
    }),
  ),
  edit('patch', `PATCH ${policies}/:name`, (policy, call) => {
    const { fingerprint, rules, type = policy.type } = call.body;
    requireFingerprint(fingerprint, policy.fingerprint);
    if (rules?.length || type !== policy.type) invalidField('resource', 'A patch cannot change the rules or the type.');
    const { description, userDefinedFields } = patched(policy, call.body, maskOf(call));
    return { description, userDefinedFields };
  }),
  edit('addRule', `POST ${policies}/:name/addRule`, ({ rules }, { body }) => ({
    rules: [...rules, body as PolicyRule],
  })),
  edit('patchRule', `POST ${policies}/:name/patchRule`, (policy, call) => {
    const old = ruleIn(policy, call);
    return { rules: policy.rules.map((rule) => (rule === old ? patched(old, call.body, maskOf(call)) : rule)) };
  }),
  edit('removeRule', `POST ${policies}/:name/removeRule`, (policy, call) => {
    const old = ruleIn(policy, call);
    return { rules: policy.rules.filter((rule) => rule !== old) };
  }),
  route('regionSecurityPolicies.setLabels', 'writes', `POST ${policies}/:name/setLabels`, (call, cloud) =>
    call.start(() => {
      const policy = policyOf(call, cloud);
      const { labels = {}, labelFingerprint } = call.body;
      requireFingerprint(labelFingerprint, policy.labelFingerprint);
      if (
        !Object.entries(labels)
          .flat()
          .every((text) => /^[-\w]{0,63}$/.test(text) && text === text.toLowerCase())
      ) {
        invalidField('labels', 'They take up to 63 lower-case letters, digits, dashes and underscores.');
      }
      return {
        targetId: policy.id,
        perform: () => Object.assign(policy, { labels, labelFingerprint: newFingerprint() }),
      };
    }),
  ),
  route('regionSecurityPolicies.delete', 'writes', `DELETE ${policies}/:name`, (call, cloud) =>
    call.start(() => {
      const { id, selfLink } = policyOf(call, cloud);
      const user = [...cloud.resources.instances.values()].find(({ networkInterfaces }) =>
        networkInterfaces.flatMap(accessConfigsOf).some(({ securityPolicy }) => securityPolicy === selfLink),
      );
      if (user) throw new Refusal(400, 'resourceInUseByAnotherResource', `The policy is being used by '${user.name}'`);
      return { targetId: id, perform: () => cloud.resources.securityPolicies.delete(call.path) };
    }),
  ),
  route('regionOperations.wait', 'reads', 'POST regions/:location/operations/:name/wait', waitFor),
];
