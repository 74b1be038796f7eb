import type { JsonObject } from '../../base/json.ts';
import type { Context } from '../../definition/context.ts';
import { keyOf, type ObjectRef } from '../../kube/objects.ts';
import { millisecondsIn } from '../../runtime/failure.ts';
import type { Pass } from '../../runtime/pass.ts';
import { type Scope, writeContext } from './client.ts';
import type { AppliedObjects } from './objects.ts';

/** What the handlers of one pass have done. */
export interface PassRecord {
  applied: Map<string, ObjectRef>;
  judged: boolean;
  /** Fields that were set and are not yet checked. */
  status: JsonObject;
}

export function passContext(pass: Pass, scope: Scope, objects: AppliedObjects, record: PassRecord): Context {
  const { redactor, signal } = scope;
  return {
    ...writeContext(scope),
    async apply(...wanted) {
      for (const object of wanted) {
        const ref = await objects.apply(pass, scope, object);
        record.applied.set(keyOf(ref), ref);
      }
    },
    setStatus(fields) {
      signal.throwIfAborted();
      for (const [name, value] of Object.entries(fields)) {
        record.status[name] = value === undefined ? undefined : JSON.parse(JSON.stringify(value));
      }
    },
    setCondition(type, holds, reason, message = '') {
      signal.throwIfAborted();
      record.judged ||= type === 'Ready';
      pass.status.setCondition(type, holds, reason, redactor.redact(message));
    },
    removeCondition: (type) => pass.status.removeCondition(type),
    event(type, reason, message) {
      signal.throwIfAborted();
      pass.event({ type, reason, message: redactor.redact(message) });
    },
    requeueAfter: (delay) => pass.requeueAfter(millisecondsIn(delay)),
  };
}
