import { type FieldPath, isJsonObject, type Json, type JsonObject, sameJson, valueAt } from '../../../model/json.ts';

/** The part of a CRD's schema that says which fields there are. */
export interface Schema {
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  'x-kubernetes-embedded-resource'?: boolean;
}

const frame = ['apiVersion', 'kind', 'metadata'];

/** A map whose schema lists no fields at all is free-form. */
function unknownFieldsIn(node: Json | undefined, schema: Schema | undefined, path: FieldPath): FieldPath[] {
  if (!schema) return [];
  if (Array.isArray(node)) return node.flatMap((item, index) => unknownFieldsIn(item, schema.items, [...path, index]));
  if (!isJsonObject(node)) return [];
  const { properties, additionalProperties } = schema;
  const isResource = path.length === 0 || schema['x-kubernetes-embedded-resource'];
  return Object.entries(node).flatMap(([key, value]) => {
    if (isResource && frame.includes(key)) return [];
    if (properties && Object.hasOwn(properties, key)) return unknownFieldsIn(value, properties[key], [...path, key]);
    if (typeof additionalProperties === 'object') return unknownFieldsIn(value, additionalProperties, [...path, key]);
    return properties && !additionalProperties ? [[...path, key]] : [];
  });
}

/** One that is stored already passes, or its object could never be corrected, nor its finalizers removed. */
export function newUnknownFields(schema: Schema, object: JsonObject, oldObject?: JsonObject): FieldPath[] {
  return unknownFieldsIn(object, schema, []).filter(
    (path) => !oldObject || !sameJson(valueAt(object, path), valueAt(oldObject, path)),
  );
}
