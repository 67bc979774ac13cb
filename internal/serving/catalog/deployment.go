package catalog

// GiB is 2^30 bytes.
const GiB = 1 << 30

// reserveBytes is what activations and CUDA graphs take on each GPU. With it, Llama-2-7B on an H100
// gets 7,435 KV blocks; vLLM's own log gives 7,463.
const reserveBytes = 1 * GiB

// Deployment is a model spread over the GPUs of one replica. Its sizes are per GPU.
type Deployment struct {
	Model Model
	GPU   GPU
	// TP is the tensor parallelism: the number of GPUs.
	TP int
	// FP8Weights stores the layers' matrices in one byte a value. Embeddings stay at two.
	FP8Weights bool
	// FP8KV stores the KV cache in one byte a value.
	FP8KV bool
}

// AttentionParams counts the attention projections of all layers.
func (d Deployment) AttentionParams() float64 {
	m := d.Model
	return float64(m.Layers*m.Hidden) * float64(m.HeadDim*(2*m.Heads+2*m.KVHeads)) / float64(d.TP)
}

// ExpertParams counts one expert's feed-forward matrices in all layers.
func (d Deployment) ExpertParams() float64 {
	matrices := 3
	if d.Model.Ungated {
		matrices = 2
	}
	return float64(matrices*d.Model.Layers*d.Model.Hidden) * float64(d.Model.FeedForward) / float64(d.TP)
}

// HeadParams counts the output head.
func (d Deployment) HeadParams() float64 {
	return float64(d.Model.Hidden*d.Model.Vocabulary) / float64(d.TP)
}

// BytesPerWeight is the size of one attention or expert parameter.
func (d Deployment) BytesPerWeight() float64 { return valueBytes(d.FP8Weights) }

// WeightBytes is the memory that the whole model takes.
func (d Deployment) WeightBytes() float64 {
	layers := d.AttentionParams() + float64(d.ExpertParams()*float64(d.Model.Experts))
	embeddings := 2.0
	if d.Model.TiedEmbeddings {
		embeddings = 1
	}
	return float64(layers*d.BytesPerWeight()) + float64(2*embeddings*d.HeadParams())
}

// KVBytesPerToken is the cache that one token takes. With fewer KV heads than GPUs, each GPU keeps a copy of one.
func (d Deployment) KVBytesPerToken() float64 {
	m := d.Model
	return 2 * valueBytes(d.FP8KV) * float64(m.Layers*m.HeadDim) * max(1, float64(m.KVHeads)/float64(d.TP))
}

// KVTokens is how many tokens fit beside the weights when the server may use this share of the
// memory. It is 0 when the weights leave no room.
func (d Deployment) KVTokens(utilization float64) int64 {
	free := float64(d.GPU.MemoryGiB*GiB*utilization) - d.WeightBytes() - reserveBytes
	return int64(max(0, free/d.KVBytesPerToken()))
}

func valueBytes(fp8 bool) float64 {
	if fp8 {
		return 1
	}
	return 2
}
