{
  global: cu*; nccl*; CudaSim*;
  local: *;
};
