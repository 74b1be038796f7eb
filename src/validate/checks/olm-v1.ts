import { formatGvk, gvkOf, supportedModes } from '../../bundle/csv.ts';
import { subdomainProblem } from '../../kube/names.ts';
import { checkForm, type Context, error, listed, quote, repeats, warning } from '../rule.ts';
import { grantsOf } from './rbac.ts';

const v1 = { onlyWith: 'olm-v1' } as const;

export const olmV1Rules = {
  'olm-v1/dependency': error(
    'A dependency, a required API or a constraint. OLM v1 resolves none.',
    'Remove it, and let the operator report at run time what it lacks.',
    v1,
  ),
  'olm-v1/install-mode': error(
    'No AllNamespaces mode.',
    'Support AllNamespaces. OwnNamespace and SingleNamespace need an alpha feature gate of OLM v1.',
    v1,
  ),
  'olm-v1/api-service': error('An owned API service.', 'Serve the API as a CRD.', v1),
  'olm-v1/webhook': error(
    'A conversion webhook whose name is no DNS name, or a CRD that two webhooks convert.',
    'Give each CRD one conversion webhook, with a DNS name.',
    v1,
  ),
  'olm-v1/operator-condition': warning(
    'Reliance on OperatorCondition, which OLM v1 lacks.',
    'Make sure that the operator runs without OPERATOR_CONDITION_NAME.',
    v1,
  ),
};

export const REQUIREMENTS = ['olm.package.required', 'olm.gvk.required', 'olm.constraint'];

export function checkOlmV1({ bundle, report }: Context<typeof olmV1Rules>): void {
  const { spec } = bundle.csv;
  const { apiservicedefinitions: services = {}, webhookdefinitions: webhooks = [] } = spec;
  const needs = [
    ...bundle.dependencies.filter(({ type }) => type !== 'olm.label'),
    ...bundle.properties.filter(({ type }) => REQUIREMENTS.includes(type)),
  ];
  for (const need of needs)
    report('olm-v1/dependency', `OLM v1 refuses the ${need.type} dependency ${quote(need.value)}.`, need);
  const { annotations = {} } = bundle.csv.metadata;
  if (REQUIREMENTS.some((type) => annotations['olm.properties']?.includes(`"${type}"`))) {
    report('olm-v1/dependency', 'OLM v1 refuses the dependency in olm.properties.', annotations, 'olm.properties');
  }
  for (const entry of [...(spec.customresourcedefinitions?.required ?? []), ...(services.required ?? [])]) {
    report('olm-v1/dependency', `OLM v1 refuses the dependency on ${formatGvk(gvkOf(entry))}.`, entry);
  }
  const modes = supportedModes(bundle.csv);
  if (!modes.includes('AllNamespaces'))
    report(
      'olm-v1/install-mode',
      `OLM v1 needs AllNamespaces; the CSV supports only ${listed(modes) || 'nothing'}.`,
      spec,
      'installModes',
    );
  for (const entry of services.owned ?? [])
    report('olm-v1/api-service', `OLM v1 cannot install the API service ${formatGvk(entry)}.`, entry);

  const converters = webhooks.filter(({ type }) => type === 'ConversionWebhook');
  for (const webhook of converters)
    checkForm(
      webhook,
      'generateName',
      subdomainProblem,
      (...finding) => report('olm-v1/webhook', ...finding),
      "webhook's name",
    );
  const conversions = converters.flatMap((at) => (at.conversionCRDs ?? []).map((name) => ({ name, at })));
  for (const { name, at } of repeats(conversions, ({ name }) => name))
    report('olm-v1/webhook', `${name} is converted twice.`, at, 'conversionCRDs');

  const rule = grantsOf(bundle)
    .flatMap(({ rules }) => rules)
    .find(({ resources }) => resources?.includes('operatorconditions'));
  if (rule) report('olm-v1/operator-condition', 'The operator asks for OperatorConditions.', rule, 'resources');
}
