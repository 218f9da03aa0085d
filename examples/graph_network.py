"""Trains a two-layer graph convolutional network (Kipf and Welling, 2017) with `sparsa.torch`.

The graph has planted communities. From noisy features and a few labelled nodes, the network labels the rest.
"""

import numpy as np
import torch

import sparsa as sa
import sparsa.torch


def planted_graph(nodes, communities, degree=10, seed=0):
    """The normalized adjacency matrix with self-loops, and each node's community."""
    rng = np.random.default_rng(seed)
    own = np.arange(nodes)
    sources = own.repeat(degree // 2)
    # Node n is in community n % communities, and four edges in five stay there.
    inside = rng.integers(nodes // communities, size=len(sources)) * communities + sources % communities
    targets = np.where(rng.random(len(sources)) < 0.8, inside, rng.integers(nodes, size=len(sources)))
    edges = [np.concatenate([sources, targets, own]), np.concatenate([targets, sources, own])]
    adjacency = sa.from_coords(edges, np.float32(1), (nodes, nodes), "csr")
    scale = adjacency.sum(axis=1) ** -0.5
    return sa.einsum("i,ij,j->ij", scale, adjacency, scale), torch.from_numpy(own % communities)


class GraphNetwork(torch.nn.Module):
    def __init__(self, adjacency, features, hidden, classes):
        super().__init__()
        self.adjacency = adjacency
        self.first, self.second = torch.nn.Linear(features, hidden), torch.nn.Linear(hidden, classes)

    def forward(self, features):
        hidden = sparsa.torch.matmul(self.adjacency, self.first(features)).relu()
        return sparsa.torch.matmul(self.adjacency, self.second(hidden))


def train(nodes=20_000, communities=8, epochs=40):
    """Returns the accuracy on the nodes whose labels were hidden."""
    torch.manual_seed(0)
    adjacency, labels = planted_graph(nodes, communities)
    features = torch.randn(communities, 32)[labels] + 4 * torch.randn(nodes, 32)
    is_known = torch.rand(nodes) < 0.1
    network = GraphNetwork(adjacency, 32, 64, communities)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.02)
    for epoch in range(1, epochs + 1):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(features)[is_known], labels[is_known])
        loss.backward()
        optimizer.step()
        if epoch % 10 == 0:
            print(f"epoch {epoch}: loss {loss.item():.3f}")
    return (network(features).argmax(dim=1) == labels)[~is_known].float().mean().item()


if __name__ == "__main__":
    print(f"accuracy on the unlabelled nodes: {train():.1%}")
