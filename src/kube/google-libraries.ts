// All that trimtab uses of Google's libraries, which the build trims to that. The SDK's index would load over
// a hundred clients. These paths are not its public interface, so package.json pins its exact version.
export { InstancesClient } from '@google-cloud/compute/build/src/v1/instances_client.js';
export { RegionOperationsClient } from '@google-cloud/compute/build/src/v1/region_operations_client.js';
export { RegionSecurityPoliciesClient } from '@google-cloud/compute/build/src/v1/region_security_policies_client.js';
export { ZoneOperationsClient } from '@google-cloud/compute/build/src/v1/zone_operations_client.js';
export { GoogleAuth, gaxios, gcpMetadata, PassThroughClient } from 'google-auth-library';
