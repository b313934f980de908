#pragma once

#include "importers/tensorflow/records.h"
#include "importers/tensorflow/schema.pb.h"

namespace sluice::tensorflow {

// An attribute that cannot be read becomes the record's defect.
NodeRecord ReadNodeDef(const schema::NodeDef& node);

}  // namespace sluice::tensorflow
