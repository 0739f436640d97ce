"""Plans of fixed shapes, for ONNX, `torch.export` and CUDA."""
