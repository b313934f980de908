// Types, attributes and sites, to and from their saved forms.

#pragma once

#include "core/diagnostics/definition_site.h"
#include "frontend/attributes.h"
#include "frontend/saved/container.h"

namespace sluice::saved {

void Encode(const TensorType& type, schema::Type& saved);
void Encode(const Attributes::Entry& attribute, schema::Attribute& saved, ContainerWriter& file);
void Encode(const DefinitionSite::Text& site, schema::Site& saved);

TensorType Decode(const schema::Type& saved, const ContainerReader& file);
Attribute Decode(const schema::Attribute& saved, const ContainerReader& file);
DefinitionSite Decode(const schema::Site& saved);

}  // namespace sluice::saved
